package main

import (
	"context"
	"errors"
	"fmt"

	"kubetrial/guest"
)

// faulty does what its args say.
type faulty struct {
	Misdeed string `json:"misdeed"`
}

func newFaulty(_ context.Context, args faulty, _ guest.Handle) (*faulty, error) {
	if args.Misdeed == "" {
		return nil, errors.New("misdeed: name one")
	}
	return &args, nil
}

var kept [64][]byte

func (f *faulty) Deschedule(_ context.Context, nodes []guest.Node) error {
	switch f.Misdeed {
	case "error":
		return fmt.Errorf("cannot make sense of %s", nodes[0])
	case "panic":
		return fmt.Errorf("%s", nodes[len(nodes)+1])
	case "goroutine":
		go panic("lost in the background")
		select {}
	case "hoard":
		for hoard := [][]byte{}; ; {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "litter":
		// Many times the memory limit, between calls for which the host allocates in the guest.
		uid := nodes[0].UID()
		for i := range 200_000 {
			kept[i%len(kept)] = make([]byte, 4096)
			agree("a UID", nodes[0].UID(), uid)
		}
	}
	return nil
}
