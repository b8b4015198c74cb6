package guest

// A Domain is one value of a topology key, such as one zone. Domains count up from 0.
type Domain uint32

// A Topology groups the nodes by the value of one label. It is good for as long as the nodes stay
// as they are.
type Topology struct {
	label    *column
	byDomain [][]Node
}

var topologies = map[string]*Topology{}

// Topology groups the nodes by a label such as "topology.kubernetes.io/zone".
func (h Handle) Topology(key string) *Topology {
	if topologies[key] == nil {
		t := &Topology{label: labelColumn(key)}
		for _, node := range h.Nodes() {
			if domain, ok := t.DomainOf(node); ok {
				nodes := slot(&t.byDomain, int(domain))
				*nodes = append(*nodes, node)
			}
		}
		topologies[key] = t
	}
	return topologies[key]
}

// Len counts the domains.
func (t *Topology) Len() int { return len(t.byDomain) }

// DomainOf gives a node's domain, if it has the label.
func (t *Topology) DomainOf(node Node) (Domain, bool) {
	domain, ok := t.label.number(uint32(node))
	return Domain(domain), ok
}

// NodesIn lists the nodes of a domain.
func (t *Topology) NodesIn(domain Domain) []Node { return t.byDomain[domain] }

// Value is the label's value in a domain.
func (t *Topology) Value(domain Domain) string {
	return value[string](t.label, uint32(t.byDomain[domain][0]))
}
