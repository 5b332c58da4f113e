package journal

import (
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// maxHealthSize is far above the record of 100,000 jobs that wait.
const maxHealthSize = 32 << 20

func (s *Store) healthPath() string { return filepath.Join(s.dir, "health.json") }

// Health returns the last reconcile's record of when each wait and problem began. It is empty if it cannot be read.
func (s *Store) Health() (r health.Record) {
	data, _ := safefile.ReadFile(s.healthPath(), maxHealthSize)
	if json.Unmarshal(text.JSONWithoutLogins(data), &r) != nil {
		return health.Record{}
	}
	return r
}

// SaveHealth writes the record atomically, unless the file already holds it.
func (s *Store) SaveHealth(r health.Record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	old, err := safefile.ReadFile(s.healthPath(), maxHealthSize)
	if errors.Is(err, safefile.ErrTooLarge) || errors.Is(err, safefile.ErrNotRegular) {
		return inTheWay(err)
	}
	return s.folderFault(s.writeIfChanged(s.healthPath(), old, data))
}
