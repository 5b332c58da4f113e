package slurm

import (
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
)

func TestOurMessageIsFoundInAJobThatHoldsAnyText(t *testing.T) {
	c := startBare(t, "GresTypes=gpu")
	const likeAJob = "\n0|1|1|1|9|PENDING|all|||9|1|1|1|1|x\t"
	id := c.submit("--hold", "--gres=gpu:a"+likeAJob+":0")
	c.submit("--hold")
	c.slurm("scontrol", "update", "jobid="+string(id), "admincomment=a|b"+likeAJob+`;"slurm-tfe: a|b" and more`)
	records := c.scheduled()
	if len(records) != 2 {
		t.Fatalf("got %+v", records)
	}
	want := map[cluster.JobID]string{id: "slurm-tfe: a|b"}
	for _, r := range records {
		if r.Comment != want[r.ID] || !strings.HasPrefix(r.Reason, "JobHeld") || !r.Start.IsZero() {
			t.Errorf("got %+v", r)
		}
	}
}
