package fault_test

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

func TestACauseKeepsItsIDHoweverItIsWorded(t *testing.T) {
	cause := fault.New(fault.Capacity, "no quota")
	for name, r := range map[string]struct {
		other *fault.Cause
		same  bool
	}{
		"made again":       {fault.New(fault.Capacity, "no quota"), true},
		"wrapped twice":    {cause.Wrap("n1").Wrap("gave up"), true},
		"with more to say": {cause.WithNext("wait").WithEvidence("403"), true},
		"another kind":     {fault.New(fault.Unknown, "no quota"), false},
		"other words":      {fault.New(fault.Capacity, "no stock"), false},
		"none":             {nil, false},
	} {
		if fault.Same(cause, r.other) != r.same || fault.Same(r.other, cause) != r.same {
			t.Errorf("%s: Same is not %t", name, r.same)
		}
	}
	if fault.Same(nil, nil) {
		t.Error("no cause is the same as no cause")
	}
}

func TestWrapPutsWordsBeforeACopy(t *testing.T) {
	cause := fault.New(fault.Capacity, "100%% used").WithNext("wait")
	got := cause.Wrap("after %d tries", 3)
	if got.Text != "after 3 tries: 100% used" || got.Kind != fault.Capacity || got.Next != "wait" {
		t.Errorf("it is %+v", *got)
	}
	if cause.Text != "100% used" || cause.Origin != "" {
		t.Errorf("the first has become %+v", *cause)
	}
}
