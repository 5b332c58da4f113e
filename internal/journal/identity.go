package journal

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

// Identity tells one state folder from another, for the claim on a workspace. The id has
// a file of its own, so that it outlives a damaged journal.
type Identity struct {
	// Known is the id as it was last read. It stands in for a file that has been lost since.
	Known tfe.StateID

	store *Store
}

// NewIdentity returns the identity of the state folder in dir, which need not exist.
func NewIdentity(dir string) *Identity { return &Identity{store: NewStore(dir)} }

const idLength = 16

var validID = regexp.MustCompile(`^[a-z2-7]{16}$`)

func (i *Identity) path() string { return filepath.Join(i.store.dir, "id") }

// read returns nothing for a file that is missing or damaged.
func (i *Identity) read() (tfe.StateID, error) {
	data, err := safefile.ReadFile(i.path(), 4*idLength)
	if errors.Is(err, safefile.ErrNotRegular) {
		return "", inTheWay(err)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, safefile.ErrTooLarge) {
		return "", fault.New(fault.Unknown, "cannot read the state folder's id: %v", err).
			WithNext("run this as root or as the Slurm user, who must own that file")
	}
	id := tfe.StateID(validID.FindString(strings.TrimSpace(string(data))))
	if id != "" {
		i.Known = id
	}
	return id, nil
}

// ID implements tfe.StateFolder.
func (i *Identity) ID() (tfe.StateID, error) {
	_, err := i.read()
	return i.Known, err
}

// EnsureID implements tfe.StateFolder.
func (i *Identity) EnsureID() (tfe.StateID, error) {
	if id, err := i.read(); id != "" || err != nil {
		return id, err
	}
	if err := i.store.Create(); err != nil {
		return "", err
	}
	id := i.Known
	if id == "" {
		id = tfe.StateID(strings.ToLower(rand.Text()[:idLength]))
	}
	if err := i.write(id); err != nil {
		return "", fault.New(fault.Unknown, "cannot write the state folder's id: %v", err).
			WithNext("%s", i.store.repairFor(err))
	}
	return i.ID()
}

// Restore puts back an id that has been lost since it was read. If it cannot, Known goes on standing in.
func (i *Identity) Restore() {
	if id, err := i.read(); id == "" && err == nil && i.Known != "" {
		_ = i.write(i.Known)
	}
}

// write leaves in place an id that another process has just written.
func (i *Identity) write(id tfe.StateID) error {
	temp, err := os.CreateTemp(i.store.dir, ".id") // with mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(string(id) + "\n")
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Link(temp.Name(), i.path()); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if other, err := i.read(); other != "" || err != nil {
		return err
	}
	return os.Rename(temp.Name(), i.path())
}

// HasReadPool implements tfe.StateFolder. A cluster that has never had work has no journal,
// but has a record of usage, which begins only when the pool has been read.
func (i *Identity) HasReadPool() bool {
	if _, err := os.Stat(filepath.Join(i.store.dir, "usage.json")); err == nil {
		return true
	}
	j, _ := i.store.Load() // one that cannot be read shows nothing
	return j.Workspace.ID != "" && !j.Workspace.Unproven
}
