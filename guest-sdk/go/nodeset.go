package guest

import (
	"iter"
	"math/bits"
)

// A NodeSet is a bitmap of nodes. The zero value is empty. Copies share their words, so Clone one
// before changing it.
type NodeSet struct{ words []uint64 }

// NewNodeSet makes a set of these nodes.
func NewNodeSet(nodes ...Node) (s NodeSet) {
	for _, node := range nodes {
		s.Insert(node)
	}
	return s
}

// Has says whether the node is in the set.
func (s NodeSet) Has(node Node) bool { return s.word(int(node/64))>>(node%64)&1 == 1 }

// Insert adds a node.
func (s *NodeSet) Insert(node Node) { *slot(&s.words, int(node/64)) |= 1 << (node % 64) }

// Delete takes a node out.
func (s *NodeSet) Delete(node Node) { *slot(&s.words, int(node/64)) &^= 1 << (node % 64) }

// Len counts the nodes.
func (s NodeSet) Len() (count int) {
	for _, word := range s.words {
		count += bits.OnesCount64(word)
	}
	return count
}

// All yields the nodes in the order of their ids.
func (s NodeSet) All() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for i, word := range s.words {
			for ; word != 0; word &= word - 1 {
				if !yield(Node(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// Clone makes a set that shares nothing with this one.
func (s NodeSet) Clone() NodeSet { return s.Union(NodeSet{}) }

// Union makes a set of the nodes that are in either.
func (s NodeSet) Union(other NodeSet) NodeSet {
	return s.combine(other, func(a, b uint64) uint64 { return a | b })
}

// Intersection makes a set of the nodes that are in both.
func (s NodeSet) Intersection(other NodeSet) NodeSet {
	return s.combine(other, func(a, b uint64) uint64 { return a & b })
}

// Difference makes a set of the nodes that are not in the other.
func (s NodeSet) Difference(other NodeSet) NodeSet {
	return s.combine(other, func(a, b uint64) uint64 { return a &^ b })
}

func (s NodeSet) word(i int) uint64 {
	if i < len(s.words) {
		return s.words[i]
	}
	return 0
}

func (s NodeSet) combine(other NodeSet, operator func(a, b uint64) uint64) NodeSet {
	words := make([]uint64, max(len(s.words), len(other.words)))
	for i := range words {
		words[i] = operator(s.word(i), other.word(i))
	}
	return NodeSet{words}
}
