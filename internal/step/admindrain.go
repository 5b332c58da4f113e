package step

import "github.com/slurm-tfe/slurm-tfe/internal/cluster"

// AdminDrain is an administrator's drain or down. Powering a node down clears it in
// Slurm, so the work remembers it.
type AdminDrain struct {
	Reason string `json:"reason"`
	Down   bool   `json:"down,omitempty"`
	// Settled is set once it is seen on a node that is off. If it goes after
	// that, the administrator lifted it.
	Settled bool `json:"settled,omitempty"`
}

// RememberAdminDrain notes an administrator's drain, or that they have lifted it.
func (n *Node) RememberAdminDrain() {
	s := n.Slurm
	comingUp := n.Goal() == Up && !s.Off() && !n.Superseded
	switch {
	case n.ClosedBy() == cluster.Person:
		// Of a drain and a down, the drain is the one that outlasts a registration.
		n.AdminDrain = &AdminDrain{Reason: s.Reason, Down: !s.Is(cluster.Drain), Settled: s.Off() && !n.PowerDown}
	case n.AdminDrain != nil && (n.AdminDrain.Settled || comingUp):
		n.AdminDrain = nil
	}
}
