package cluster

import (
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Reservation is a present or future reservation of nodes. One that repeats has its next period.
type Reservation struct {
	Name        string
	Nodes       hostlist.Set
	CPUs        int // of all its nodes together, of which it may have only a part
	Start, End  time.Time
	Repeats     Repeat
	Active      bool
	Maintenance bool
	Magnetic    bool // its members' jobs use it without naming it
	Flexible    bool // a job that names it may use other nodes too

	Users, Accounts []string // a name that starts with a minus is kept out
}

// mayAttract reports whether a job of the user may get the reservation's nodes without naming it. Who is
// in a group, or under an account, is not known here.
func (r Reservation) mayAttract(user string) bool {
	listsMembers := len(r.Users) > 0 && !strings.HasPrefix(r.Users[0], "-")
	if listsMembers {
		return r.Magnetic && slices.Contains(r.Users, user)
	}
	return r.Magnetic && !slices.Contains(r.Users, "-"+user)
}
