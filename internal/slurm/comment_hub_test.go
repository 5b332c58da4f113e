package slurm

import (
	"cmp"
	"regexp"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/test/golden"
)

// Python and Go read the hub's pattern alike.
func TestJupyterHubFindsOurWordsInEachFormOfAComment(t *testing.T) {
	config := golden.Read(t, "../../packaging/puppet/files/jupyterhub_config.py")
	pattern := regexp.MustCompile(regexp.MustCompile(`OUR_PART = re.compile\(r'(.*)'\)`).FindStringSubmatch(config)[1])
	const words = "The cloud is full; next try at 21:50"
	const ours = cluster.ReasonPrefix + words
	for _, comment := range []string{oursLast(ours, ""), oursLast(ours, `a="b";;`), oursFirst(ours, `a "b";;`)} {
		if m := pattern.FindStringSubmatch(comment); m == nil || cmp.Or(m[1], m[2]) != words {
			t.Errorf("in %q it finds %q", comment, m)
		}
	}
}
