package journal

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

// maxResources is far above the size of the longest list that can be read.
const maxResources = 64 << 20

func (s *Store) resourcesPath() string { return filepath.Join(s.dir, "resources.json") }

// Resources returns the saved copy of a long resource list. It returns nil if the copy cannot be read,
// as that only costs more API requests.
func (s *Store) Resources() (list tfe.ResourceList) {
	data, err := safefile.ReadFile(s.resourcesPath(), maxResources)
	if err != nil || json.Unmarshal(data, &list) != nil {
		return nil
	}
	return list
}

// SaveResources keeps a copy of the list while it is long.
func (s *Store) SaveResources(list tfe.ResourceList) error {
	if !list.Long() {
		return os.RemoveAll(s.resourcesPath())
	}
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	old, _ := safefile.ReadFile(s.resourcesPath(), maxResources) // a copy that cannot be read is replaced
	return s.writeIfChanged(s.resourcesPath(), old, data)
}
