package fault

// Scope is how far a failure reaches. A wider scope is the greater.
type Scope int

// The scopes of a failure.
const (
	NodeScope    Scope = iota // other nodes may do well
	KindScope                 // nodes of the same instance type would fail too
	ClusterScope              // every node would
)

// Scope returns how far one failure of this kind is known to reach. One that
// repeats, as an Unknown or a Transient can, may prove to reach further.
func (k Kind) Scope() Scope {
	switch {
	case k.StopsAll(), k == Settings, k == Slurm:
		return ClusterScope
	case k == Capacity, k == NotOffered:
		return KindScope
	}
	return NodeScope
}

func (s Scope) String() string { return [...]string{"node", "kind", "cluster"}[s] }
