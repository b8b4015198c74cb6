package guest

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"kubetrial/guest/internal/args"
)

// A Descriptor is what the host knows of a plugin before it runs.
type Descriptor struct {
	// Name is what a policy or configuration calls it.
	Name    string
	Version string
	// Description is a sentence on what it does.
	Description string
	// Grants are those that it wants, such as "read:ConfigMap" or "write:Pod".
	Grants   []string
	Declares Declarations
}

// NoArgs are the args of a plugin that takes none.
type NoArgs struct{}

// Register adds a plugin to the component. Call it in init, once for each plugin. The plugin serves
// the extension points whose interfaces P implements, so P must be its concrete type.
//
// A is a struct whose fields have json tags, and may have `description:"..."` and `required:"true"`.
// If it or a struct in it has a method Default(), that runs before the args are read. An unknown key
// is an error, and a null is absent. An error from build is shown as a fault in the policy or
// configuration, so it should name the key.
func Register[A, P any](build func(context.Context, A, Handle) (P, error), descriptor Descriptor) {
	registry = append(registry, entry{descriptor, reflect.TypeFor[P](), args.Schema[A], func(text []byte) (any, error) {
		decoded, err := args.Decode[A](text)
		if err != nil {
			return nil, err
		}
		return build(background, decoded, Handle{})
	}})
}

type entry struct {
	Descriptor
	plugin reflect.Type
	schema func() map[string]any
	build  func(args []byte) (any, error)
}

var registry []entry

func registered(name string) entry {
	index := slices.IndexFunc(registry, func(e entry) bool { return e.Name == name })
	if index < 0 {
		panic(fmt.Sprintf("the component has no plugin named %s", name))
	}
	return registry[index]
}

// A role is an interface of this package, with the host's word for it.
type role struct {
	word    string
	methods reflect.Type
}

var points = []role{
	{"deschedule", reflect.TypeFor[DeschedulePlugin]()},
	{"balance", reflect.TypeFor[BalancePlugin]()},
	{"evictor-filter", reflect.TypeFor[EvictorFilterPlugin]()},
	{"pre-eviction-filter", reflect.TypeFor[PreEvictionFilterPlugin]()},
	{"pre-enqueue", reflect.TypeFor[PreEnqueuePlugin]()},
	{"queue-sort", reflect.TypeFor[QueueSortPlugin]()},
	{"pre-filter", reflect.TypeFor[PreFilterPlugin]()},
	{"pre-filter-extensions", reflect.TypeFor[PreFilterExtensions]()},
	{"filter", reflect.TypeFor[FilterPlugin]()},
	{"post-filter", reflect.TypeFor[PostFilterPlugin]()},
	{"pre-score", reflect.TypeFor[PreScorePlugin]()},
	{"score", reflect.TypeFor[ScorePlugin]()},
	{"reserve", reflect.TypeFor[ReservePlugin]()},
	{"permit", reflect.TypeFor[PermitPlugin]()},
	{"pre-bind", reflect.TypeFor[PreBindPlugin]()},
	{"bind", reflect.TypeFor[BindPlugin]()},
	{"post-bind", reflect.TypeFor[PostBindPlugin]()},
}

var watchers = []role{
	{"pods", reflect.TypeFor[PodWatcher]()},
	{"nodes", reflect.TypeFor[NodeWatcher]()},
	{"objects", reflect.TypeFor[ObjectWatcher]()},
}

func (e entry) plays(roles []role) []string {
	words := []string{}
	for _, role := range roles {
		if e.plugin.Implements(role.methods) {
			words = append(words, role.word)
		}
	}
	return words
}
