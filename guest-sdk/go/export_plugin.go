package guest

import (
	"encoding/json"
	"fmt"
	"reflect"

	"kubetrial/guest/internal/abi"
)

//go:wasmexport kubetrial:plugin/plugin@1.1.0#describe
func exportDescribe() abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		if len(registry) == 0 {
			panic("no plugin is registered; call guest.Register in init, since main never runs")
		}
		schemas := map[string]string{}
		for _, e := range registry {
			if len(e.plays(points)) == 0 {
				panic(fmt.Sprintf("%s serves no extension point; check the methods of %s against an "+
					"interface such as guest.FilterPlugin", e.Name, e.plugin))
			}
			schema, err := json.Marshal(e.schema())
			must(err)
			schemas[e.Name] = string(schema)
		}
		return func(c *abi.Cursor) {
			const descriptorBytes = 48
			abi.PutEach(c, registry, descriptorBytes, func(c *abi.Cursor, e entry) {
				abi.PutText(c, e.Name)
				abi.PutText(c, e.Version)
				abi.PutText(c, e.Description)
				abi.PutTexts(c, e.plays(points))
				abi.PutTexts(c, e.Grants)
				abi.PutText(c, schemas[e.Name])
			})
		}
	})
}

//go:wasmexport kubetrial:plugin/plugin@1.1.0#create
func exportCreate(name string, args abi.Cursor, length uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		var err error
		plugin, err = registered(name).build(abi.Copy[byte](args, length))
		return asResult(err)
	})
}

//go:wasmexport kubetrial:plugin/declarations@1.1.0#declare
func exportDeclare(name string) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		e := registered(name)
		statesNeeds := e.plugin.Implements(reflect.TypeFor[FilterNeeds]())
		text, err := json.Marshal(e.Declares.wire(statesNeeds, e.plays(watchers)))
		must(err)
		return func(c *abi.Cursor) { abi.PutSlice(c, text) }
	})
}

//go:wasmexport kubetrial:plugin/events@1.1.0#pods-changed
func exportPodsChanged(pods abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		return asResult(tellOfPods(plugin.(PodWatcher), abi.Copy[Pod](pods, count)))
	})
}

//go:wasmexport kubetrial:plugin/events@1.1.0#nodes-changed
func exportNodesChanged(nodes abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		forgetNodes()
		return asResult(plugin.(NodeWatcher).OnNodes(abi.Copy[Node](nodes, count)))
	})
}

//go:wasmexport kubetrial:plugin/events@1.1.0#objects-changed
func exportObjectsChanged(objects abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		read := func(c *abi.Cursor) ObjectName { return ObjectName{abi.Text(c), abi.Text(c), abi.Text(c)} }
		for _, object := range abi.Records(objects, count, read) {
			if err := plugin.(ObjectWatcher).OnObject(object); err != nil {
				return asResult(err)
			}
		}
		return asResult(nil)
	})
}
