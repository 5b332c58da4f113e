package sim

import "github.com/slurm-tfe/slurm-tfe/internal/hostlist"

// turnBesideAnEdit has a person add a name of their own to the pool, or take it out again, during
// the first call that the follower makes between reading the pool and writing it. The edit must last.
func (w *World) turnBesideAnEdit() {
	const theirs hostlist.Name = "builder1"
	wanted, read, edited := w.Cloud.Pool.Has(theirs), false, false
	w.OnCall = func(c Call) {
		if read && !edited && c.Name != "WritePool" {
			wanted, edited = !wanted, true
			w.Cloud.Pool = w.Cloud.Pool.Without(hostlist.Of(theirs))
			if wanted {
				w.Cloud.Pool.Add(theirs)
			}
		}
		read = read || c.Name == "ReadPool"
	}
	w.Turn(Mishap{})
	w.OnCall = nil
	if w.Cloud.Pool.Has(theirs) != wanted {
		w.violate("a person's edit of the pool is lost")
	}
}
