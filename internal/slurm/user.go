package slurm

import (
	"os/user"
	"syscall"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// Identity is the ids of a user.
type Identity struct {
	UID, GID int
	Groups   []int
}

// Identity returns the ids of SlurmUser.
func (c *Conf) Identity() (Identity, error) {
	u, err := user.Lookup(c.User)
	if err != nil {
		u, err = user.LookupId(c.User)
	}
	if err != nil {
		// A static program cannot ask LDAP, but slurmctld must own this folder.
		var stat syscall.Stat_t
		if syscall.Stat(c.StateSaveLocation, &stat) != nil || stat.Uid == 0 {
			return Identity{}, fault.New(fault.Settings, "cannot find SlurmUser %s", c.User).
				WithNext("run this as that user")
		}
		return Identity{UID: int(stat.Uid), GID: int(stat.Gid)}, nil
	}
	id := Identity{UID: number(u.Uid), GID: number(u.Gid)}
	groups, _ := u.GroupIds() // with none, its own group is enough
	for _, group := range groups {
		id.Groups = append(id.Groups, number(group))
	}
	return id, nil
}
