package terraform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const textLog = "\x02Terraform v1.15.5\n" +
	"\x1b[1mmodule.c.aws_instance.instances[\"n1\"]: Creation complete after 9s [id=i-1]\x1b[0m\n" +
	"module.c.aws_instance.instances[\"n3\"]: Destruction complete after 1s\n" +
	"╷\n│ Warning: Resource targeting is in effect\n│ not a quota\n╵\n" +
	"╷\n│ \x1b[31mError: \x1b[0mcreating EC2 Instance\n│\n│   with module.c.aws_instance.instances[\"n2\"],\n" +
	"│   on main.tf line 3:\n│    3: resource {\n│\n│ VcpuLimitExceeded\n╵\nOperation failed\n" +
	"Error: file provisioner error\n\n  with module.c.module.provision.terraform_data.d[\"mgmt1\"],\n\nEOF\n" +
	"{}\nWarning: Applied changes may be incomplete\nVcpuLimitExceeded\n\x03"

func vm(name string) Address {
	return Address(fmt.Sprintf("module.c.aws_instance.instances[%q]", name))
}

func reportOf(log string) Report {
	ours := Run{Build: hostlist.Of("n1", "n2"), Addresses: Addresses{Instance: vm(NodePlaceholder)}}
	return ReadReport(strings.NewReader(log), ours, text.Line)
}

func hookJSON(kind eventKind, action Action, address Address, id string) string {
	const line = `{"type":%q,"hook":{"action":%q,"id_value":%q,"resource":{"addr":%q}}}` + "\n"
	return fmt.Sprintf(line, kind, action, id, address)
}

func errorLine(address Address, summary string) string {
	const line = `{"type":"diagnostic","diagnostic":{"severity":"error","summary":%q,"address":%q}}` + "\n"
	return fmt.Sprintf(line, summary, address)
}

func driftLine(address Address, action Action) string {
	return fmt.Sprintf(`{"type":"resource_drift","change":{"resource":{"addr":%q},"action":%q}}`+"\n", address, action)
}

// errorsIn returns the text of each error of a report: the nodes', the provisioner's and the run's.
func errorsIn(r Report) string { return fmt.Sprint(r.Failed, r.Provisioner, r.Other) }

func TestATextLogSaysWhichNodeFailedAndWhy(t *testing.T) {
	r := reportOf(textLog)
	wantEqual(t, "created", r.Created.String(), "n1")
	wantEqual(t, "destroyed", r.Destroyed.String(), "n3")
	wantEqual(t, "errors", errorsIn(r),
		"map[n2:creating EC2 Instance: VcpuLimitExceeded] file provisioner error: EOF {} <nil>")
}

func TestInTextAnErrorEndsWhereTheNextBegins(t *testing.T) {
	log := fmt.Sprintf("Error: first\n  with %s,\nError: second\n", vm("n1"))
	wantEqual(t, "errors", errorsIn(reportOf(log)), "map[n1:first] <nil> second")
}

func TestOnlyAStepThatCompletesBuildsOrDestroysAVM(t *testing.T) {
	r := reportOf(hookJSON(completed, Create, vm("n1"), "") + hookJSON(completed, Replace, vm("n2"), "") +
		hookJSON(completed, Update, vm("n3"), "") + hookJSON(started, Create, vm("n4"), "") +
		hookJSON(started, Delete, vm("n5"), "") + hookJSON(completed, Delete, vm("n6"), "") + "\x03")
	wantEqual(t, "nodes", fmt.Sprint(r.Created, r.Destroyed, r.Vanished), "n[1-2] n6 ")
	wantEqual(t, "has errors", r.HasErrors(), false)
}

func TestALogWithoutItsEndIsReadForErrorsAndMarked(t *testing.T) {
	cut := strings.TrimSuffix(textLog, "\x03")
	wantEqual(t, "errors", errorsIn(reportOf(cut)), errorsIn(reportOf(textLog)))
	wantEqual(t, "a whole log is partial", reportOf(textLog).Partial, false)
	for _, log := range []string{cut, "", strings.Repeat("x", maxLogLine+1) + "\x03"} {
		if !reportOf(log).Partial {
			t.Errorf("%.20q is taken as whole", log)
		}
	}
}

func TestALogWithNoEndMarkIsWholeIfItHasTheLastWordsOfItsRun(t *testing.T) {
	const ofPlan, ofApply = `{"type":"change_summary","changes":{"operation":"plan"}}` + "\n",
		`{"type":"change_summary","changes":{"operation":"apply"}}` + "\n"
	for _, c := range []struct {
		status Status
		log    string
		whole  bool
	}{
		{Applied, ofPlan + ofApply, true}, {Applied, "Apply complete! Resources: 1 added\n", true},
		{NoChanges, ofPlan, true}, {Applied, ofPlan, false}, {Errored, ofPlan, false},
	} {
		report := ReadReport(strings.NewReader(c.log), Run{Status: c.status}, text.Line)
		wantEqual(t, fmt.Sprint(c), !report.Partial, c.whole)
	}
}

func TestOnlyAPartOfEndlessErrorsIsHeld(t *testing.T) {
	r := reportOf(strings.Repeat(errorLine(vm("n1"), "no"), maxErrors) + errorLine(vm("n2"), "no") + "\x03")
	wantEqual(t, "errors", errorsIn(r), "map[n1:no] <nil> <nil>")
	wantEqual(t, "partial", r.Partial, true)
	var held int
	scan(strings.NewReader("Error: no\n"+strings.Repeat("x\n", maxMessage)), func(e event) { held = len(e.detail) })
	wantEqual(t, "the length of a detail", held, maxMessage)
}

func TestAFailedDeleteIsTiedToItsNode(t *testing.T) {
	messages := []string{
		"Failed to save state", "terminating (i-10): EOF",
		"terminating (i-1): may not be terminated", "deleting it: no",
	}
	var asJSON, asText string
	for name, id := range map[string]string{"n1": "i-1", "n2": "i-10", "n3": "i-3", "n4": "i-4"} {
		asJSON += hookJSON(started, Delete, vm(name), id)
		asText += fmt.Sprintf("%s: Destroying... [id=%s]\n", vm(name), id)
		if name == "n4" {
			asJSON += hookJSON(completed, Delete, vm(name), "")
			asText += string(vm(name)) + ": Destruction complete after 1s\n"
		} else {
			asJSON += hookJSON(errored, Delete, vm(name), "")
		}
	}
	for _, message := range messages {
		asJSON += errorLine("", message)
		asText += "╷\n│ Error: " + message + "\n╵\n"
	}
	for _, log := range []string{asJSON, asText} {
		r := reportOf(log + "\x03")
		got, want := fmt.Sprint(r.Other, r.Failed["n2"], r.Failed["n1"], r.Failed["n3"]), strings.Join(messages, " ")
		if got != want || len(r.Failed) != 3 {
			t.Fatalf("got %s, want %s", got, want)
		}
		wantEqual(t, "n2", r.Failed["n2"].Kind, fault.Transient)
		wantEqual(t, "n3", r.Failed["n3"].Kind, fault.Undeletable)
		wantEqual(t, "destroyed", r.Destroyed.String(), "n4")
	}
}

func TestAnErrorIsTiedOnlyToAStepThatFailed(t *testing.T) {
	n1, n2 := hookJSON(errored, Delete, vm("n1"), ""), hookJSON(errored, Delete, vm("n2"), "")
	for _, c := range []struct{ log, want string }{
		{n1, "map[n1:Terraform failed on it, and the log does not say why] <nil> <nil>"},
		{n1 + n2 + errorLine("", "locked"), "map[n1:locked n2:locked] <nil> <nil>"},
		{n1 + n2 + errorLine("", "n2: no") + errorLine("", "n1: no"), "map[n1:n1: no n2:n2: no] <nil> <nil>"},
		{n1 + errorLine("", "n10: no") + errorLine("", "not n1"), "map[n1:not n1] <nil> n10: no"},
		{n1 + errorLine("", "(a)") + errorLine("", "deleting: no"), "map[n1:deleting: no] <nil> (a)"},
		{n1 + errorLine(vm("n1"), "a") + errorLine("", "b") + errorLine("", "c"), "map[n1:a] <nil> b"},
		{hookJSON(started, Create, vm("n1"), "") + errorLine("", "no"), "map[] <nil> no"},
		{hookJSON(started, Delete, vm("n1"), ""), "map[] <nil> <nil>"},
	} {
		wantEqual(t, c.log, errorsIn(reportOf(c.log+"\x03")), c.want)
	}
	wantEqual(t, "a delete's error", reportOf(n1 + errorLine(vm("n1"), "no")).Failed["n1"].Kind, fault.Undeletable)
}

func TestTheErrorOfAResourceThatIsKeyedByANodeIsThatNodes(t *testing.T) {
	const its, theRuns = "map[n1:no] <nil> <nil>", "map[] <nil> no"
	for key, want := range map[string]string{
		"n1": its, "n1-node-scratch": its, "n10-node-scratch": theRuns, "gpu-n1": theRuns, "mgmt1-nfs-home": theRuns,
	} {
		r := reportOf(errorLine(Address(fmt.Sprintf("module.c.aws_volume_attachment.attachments[%q]", key)), "no"))
		wantEqual(t, key, errorsIn(r), want)
		wantEqual(t, key, r.HasErrors(), true)
	}
}

func TestANodesOwnScriptTellsNothingOfTheOthers(t *testing.T) {
	const exited = "Process exited with status 1"
	ofProvisioner := reportOf(errorLine("module.c.module.provision.terraform_data.d", exited))
	wantEqual(t, "the provisioner", ofProvisioner.Provisioner.Kind, fault.Provisioning)
	wantEqual(t, "has errors", ofProvisioner.HasErrors(), true)
	wantEqual(t, "the node", reportOf(errorLine(vm("n1"), exited)).Failed["n1"].Kind, fault.Unknown)
}

func TestTheWordsOfALogAreCleaned(t *testing.T) {
	log := strings.NewReader(errorLine("", `"secret" already exists`))
	got := ReadReport(log, Run{}, func(s string) string { return text.Hide(s, "secret") }).Other
	if strings.Contains(got.Text+got.Next, "secret") {
		t.Errorf("got %+v", got)
	}
}

func TestACancelledRunTellsWhichNodesHung(t *testing.T) {
	r := reportOf(errorLine("", "execution halted") +
		errorLine(vm("n1"), "creating EC2 Instance: operation error EC2: RunInstances, context canceled") +
		errorLine(vm("n2"), "net/http: request canceled (Client.Timeout exceeded while awaiting headers)") +
		errorLine(vm("n3"), "InsufficientInstanceCapacity, context canceled") + "\x03")
	if r.Interrupted.String() != "n1" || len(r.Failed) != 3 {
		t.Errorf("got %+v", r)
	}
}

func TestAVMThatWasDeletedOutsideTerraformIsReported(t *testing.T) {
	for _, log := range []string{
		driftLine(vm("n1"), Delete) + driftLine(vm("n2"), Update),
		fmt.Sprintf("\x1b[1m  # %s\x1b[0m has been deleted\n  # %s has changed\n", vm("n1"), vm("n2")),
		fmt.Sprintf("%s: Drift detected (delete)\n%s: Drift detected (update)\n", vm("n1"), vm("n2")),
	} {
		if r := reportOf(log + "\x03"); r.Vanished.String() != "n1" || len(r.Destroyed) > 0 {
			t.Errorf("%q gives %+v", log, r)
		}
	}
}

func FuzzLog(f *testing.F) {
	f.Add(textLog)
	f.Add(hookJSON(errored, Delete, vm("n1"), "i-1") + errorLine(vm("n2"), `got 403 {"message": "a: b"}`) + "\x03")
	f.Fuzz(func(t *testing.T, log string) {
		r := reportOf(log)
		scan(strings.NewReader(log), func(e event) {
			if e.kind == diagnosed && !r.HasErrors() {
				t.Fatalf("%q has the error %v, and the report %+v", log, e, r)
			}
		})
	})
}

func TestAPasswordIsRemovedBeforeAnErrorIsReordered(t *testing.T) {
	const url = "git::https://oauth2:hun: ter2@git.example/m.git"
	got := reportOf(errorLine("", "Could not download "+url+": "+strings.Repeat("and so on, ", 20)+": it failed")).Other
	if strings.Contains(got.Text, "oauth2") || strings.Contains(got.Text, "ter2") {
		t.Errorf("got %q", got.Text)
	}
}
