package step

import "github.com/slurm-tfe/slurm-tfe/internal/event"

// destroying drains the node and takes it out of the pool, until a run has destroyed its VM.
type destroying struct{ removal }

func (d *destroying) act(n *Node) {
	switch {
	case n.Kept() && n.Reversible():
		n.Note(event.Spared, "its VM is kept")
		n.enter(Keep, nil)
	case n.nobodyGaveUp():
		n.parts.VMs.NoteUnknown(n.Name)
		n.enter(Release, nil)
	default:
		d.drain(n)
	}
}
