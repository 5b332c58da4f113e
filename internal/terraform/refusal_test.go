package terraform

import (
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// wantRefusal checks the start of the cause, as far as a node's reason shows it, and of the next step.
func wantRefusal(t *testing.T, got Review, words, next string) {
	t.Helper()
	cause := got.Cause()
	if got.Verdict != Unsafe || cause.Kind != fault.UnsafePlan {
		t.Fatalf("got %+v, want %q", got, words)
	}
	if !strings.HasPrefix(text.Clip(cause.Text, 200), "the plan would "+words) || !strings.HasPrefix(cause.Next, next) {
		t.Errorf("got  %s\nnext %s\nwant %s\nnext %s", cause.Text, cause.Next, words, next)
	}
}

func TestMagicCastlesOwnPlansAreJudged(t *testing.T) {
	const openstack, aws = "module.openstack.openstack_compute_instance_v2", "module.aws.aws_instance"
	for _, c := range []struct {
		log         string
		instances   Address
		counts      Counts
		words, next string // of a refusal
	}{
		{"node1-ordinary", openstack, Counts{1, 0, 0}, "", ""},
		{"node1-count-raised", openstack, Counts{4, 0, 1}, "", ""},
		{
			"node1-other-project", openstack, Counts{22, 0, 1},
			"lose the data on the volume mgmt1-nfs-home and 2 more, by making an empty one, " +
				"probably because the cloud's credentials are for another project",
			"do not apply any run: check that the cloud's credentials",
		},
		{
			"node2-subnet-changed", openstack, Counts{1, 12, 0},
			`overwrite the current settings of nic["login1"] and 10 more, probably because a commit was not applied`,
			"if it was changed by hand in the cloud, make the same change in the code",
		},
		{
			"node2-aws-zone-drawn-again", aws, Counts{12, 1, 11},
			"erase the data on the volume mgmt1-nfs-home and 2 more, " +
				"probably because the zone was drawn again (random_az)",
			"do not apply any run yet: first set availability_zone",
		},
	} {
		instance := c.instances + `.instances["{node}"]`
		run := Run{Build: hostlist.Of(hostlist.Name(c.log[:len("node1")])), Addresses: Addresses{
			Instance: instance, Provisioners: []Address{instance.resource().usualProvisioner()},
		}}
		plan := planIn(savedLog("magic-castle/resume-"+c.log+".jsonl"), c.counts)
		guard := Guard{PoolNodes: must(hostlist.Expand("node[1-10]")), Listed: []Address{instance.For("mgmt1")}}
		if got := guard.Review(plan, run, nil); c.words == "" {
			wantEqual(t, c.log, got.Cause(), nil)
		} else {
			wantRefusal(t, got, c.words, c.next)
		}
		guard.Allow = []Pattern{"module.*"}
		wantEqual(t, c.log+", when allowed", guard.Review(plan, run, nil).Verdict, Safe)
	}
}

func TestARefusalSaysWhatWouldBeLostAndThenWhy(t *testing.T) {
	const commit, revert, wait = ", probably because a commit was not applied: ", "revert the change", "do not apply"
	long := Address(`module.c.disk.volumes["` + strings.Repeat("x", 300) + `"]`)
	short := strings.Repeat("x", 27) + "..."
	for _, c := range []struct {
		changes     []Change
		words, next string
	}{
		{
			[]Change{{"a.b", Delete}, {`aws_ebs_volume.d["home"]`, Replace}},
			"erase the data on the volume home" + commit + `aws_ebs_volume.d["home"] would be replaced; a.b`, revert,
		},
		{[]Change{{"incus_storage_volume.home", Delete}}, "erase the data on the volume home" + commit, revert},
		{[]Change{{`module.c.vm.instances["mgmt1"]`, Replace}}, "destroy the machine mgmt1, with the data", revert},
		{[]Change{{`ip.public["login1"]`, Delete}}, `destroy public["login1"]` + commit, revert},
		{[]Change{{"nonsense", Delete}}, "destroy nonsense" + commit, revert},
		{[]Change{{"a.random_az", Move}}, "change random_az, which was not asked for" + commit, "review and apply"},
		{[]Change{{"a.b", Update}, {"disk.home", Remove}}, "make Terraform forget home, and what it holds", revert},
		{
			[]Change{{`ip.public["login1"]`, Create}},
			`create public["login1"] again, and forget the real one, probably because public["login1"] has`, wait,
		},
		{
			[]Change{{long, Create}, {long + "2", Delete}, {`attachment.a["home"]`, Create}},
			"lose the data on the volume " + short + ", by making an empty one, " +
				"probably because " + short + " has vanished from the cloud", wait,
		},
		{
			[]Change{{long, Replace}, {"random_shuffle.random_zone", Replace}},
			"erase the data on the volume " + short + ", probably because the zone was drawn again (random_zone)",
			"do not apply any run yet: first set zone",
		},
	} {
		plan := wholePlan(c.changes...)
		for _, change := range c.changes {
			plan.Vanished = append(plan.Vanished, change.Address)
		}
		wantRefusal(t, Guard{Mode: Strict}.Review(plan, testRun, nil), c.words, c.next)
	}
}
