package journal

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

const jsonFiles = `(journal|health|resources|notified|usage|usage-days|usage-prices)`

// ourEntry matches all that any release keeps in the state folder, with temporary files and set-aside copies.
var ourEntry = regexp.MustCompile(
	`^(\.?` + jsonFiles + `\.json.*|` +
		`follower\.(lock|bell)|answer-\d+\.pipe|usage\.lock|usage-vms|requests|id|\.id\d+)$`)

// MakePrivate closes to other users what an earlier release left open. A folder that holds others'
// files, or the metrics file, stays as it is, and only our files in it are closed.
func (s *Store) MakePrivate(metricsFile string) error {
	const groupAndOthers = 0o077
	holdsMetrics := strings.HasPrefix(filepath.Clean(metricsFile), filepath.Clean(s.dir)+"/")
	if holdsMetrics {
		_ = os.Mkdir(s.dir, 0o755) // else Create would make it private
	}
	dir, _ := filepath.EvalSymlinks(s.dir)
	entries, _ := os.ReadDir(dir) // with no folder, or one that is closed to us, there is nothing to do
	var errs []error
	onlyOurs := len(entries) > 0
	for _, entry := range entries {
		if ourEntry.MatchString(entry.Name()) {
			errs = append(errs, safefile.Revoke(filepath.Join(dir, entry.Name()), groupAndOthers))
		} else {
			onlyOurs = false
		}
	}
	for id := range s.waitingIDs() {
		_ = safefile.Revoke(s.requestPath(id), groupAndOthers) // it may have been taken, and its folder is closed
	}
	if !holdsMetrics && (onlyOurs || filepath.Base(dir) == "slurm-tfe") {
		_ = safefile.Revoke(dir, groupAndOthers) // root may own it, and then it shows only the files' names
	}
	return errors.Join(errs...)
}
