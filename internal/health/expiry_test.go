package health

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func TestADateIsAProblemFromFourteenDaysBeforeItUntilItIsMoved(t *testing.T) {
	for left, want := range map[time.Duration]int{14*day + time.Minute: 0, 14 * day: 2, -day: 2} {
		s := newSite()
		s.Expiry = terraform.Expiry{Token: s.Now.Add(left), AutoDestroy: s.Now.Add(left)}
		if r := Check(s.Facts, Record{}); r.Record.Count(Expiring) != want || len(r.Notices) != want {
			t.Errorf("with %v left, the report is %+v", left, r)
		}
	}
}
