package tfe

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const textLog = "\x02Terraform v1.15.5\n" +
	"\x1b[1mmodule.c.aws_instance.instances[\"n1\"]: Creation complete after 9s [id=i-1]\x1b[0m\n" +
	"module.c.aws_instance.instances[\"n3\"]: Destruction complete after 1s\n" +
	"╷\n│ Warning: Resource targeting is in effect\n│ not a quota\n╵\n" +
	"╷\n│ \x1b[31mError: \x1b[0mcreating EC2 Instance\n│\n│   with module.c.aws_instance.instances[\"n2\"],\n│   on main.tf line 3:\n│    3: resource {\n│\n│ VcpuLimitExceeded\n╵\n" +
	"Error: file provisioner error\n\n  with module.c.module.provision.terraform_data.d[\"mgmt1\"],\n\nEOF\n\x03"

func TestATextLogSaysWhichNodeFailedAndWhy(t *testing.T) {
	r := reportOf(textLog)
	if r.Created.String() != "n1" || r.Destroyed.String() != "n3" || len(r.Failed) != 1 || r.Other != nil ||
		r.Failed["n2"].Text != "creating EC2 Instance: VcpuLimitExceeded" || r.Provisioner.Kind != fault.Transient {
		t.Errorf("got %+v", r)
	}
}

func vm(name string) string { return fmt.Sprintf("module.c.aws_instance.instances[%q]", name) }

func reportOf(content string) terraform.Report {
	log, _ := readLog(strings.NewReader(content))
	ours := terraform.Run{Build: hostlist.Of("n1", "n2"), Addresses: terraform.Addresses{Instance: terraform.Address(vm("{node}"))}}
	return log.report(ours, text.Line)
}

func deleteLine(kind, address, id string) string {
	return fmt.Sprintf(`{"type":%q,"hook":{"action":"delete","id_value":%q,"resource":{"addr":%q}}}`+"\n", kind, id, address)
}

func errorLine(address, summary string) string {
	return fmt.Sprintf(`{"type":"diagnostic","diagnostic":{"severity":"error","summary":%q,"address":%q}}`+"\n", summary, address)
}

func TestALogWithoutItsEndIsReadForErrorsAndMarked(t *testing.T) {
	if r := reportOf(strings.TrimSuffix(textLog, "\x03")); !r.Partial || r.Failed["n2"].Kind != fault.Capacity || reportOf(textLog).Partial {
		t.Errorf("got %+v", r)
	}
	for _, log := range []string{"", strings.Repeat("x", maxLogLine+1) + "\x03"} {
		if !reportOf(log).Partial {
			t.Errorf("%.20q is taken as whole", log)
		}
	}
}

func TestAFailedDeleteIsTiedToItsNode(t *testing.T) {
	messages := []string{"Failed to save state", "terminating (i-10): EOF", "terminating (i-1): may not be terminated", "deleting it: no"}
	var asJSON, asText string
	for name, id := range map[string]string{"n1": "i-1", "n2": "i-10", "n3": "i-3", "n4": "i-4"} {
		asJSON += deleteLine("apply_start", vm(name), id)
		asText += fmt.Sprintf("%s: Destroying... [id=%s]\n", vm(name), id)
		if name == "n4" {
			asJSON += deleteLine("apply_complete", vm(name), "")
			asText += vm(name) + ": Destruction complete after 1s\n"
		} else {
			asJSON += deleteLine("apply_errored", vm(name), "")
		}
	}
	for _, message := range messages {
		asJSON += errorLine("", message)
		asText += "╷\n│ Error: " + message + "\n╵\n"
	}
	for _, log := range []string{asJSON, asText} {
		r := reportOf(log + "\x03")
		if got, want := fmt.Sprint(r.Other, r.Failed["n2"], r.Failed["n1"], r.Failed["n3"]), strings.Join(messages, " "); got != want || len(r.Failed) != 3 {
			t.Fatalf("got %s, want %s", got, want)
		}
		if r.Failed["n2"].Kind != fault.Transient || r.Failed["n3"].Kind != fault.Undeletable || r.Destroyed.String() != "n4" {
			t.Errorf("got %+v", r)
		}
	}
}

func TestTheErrorOfAResourceThatIsKeyedByANodeIsThatNodes(t *testing.T) {
	for key, want := range map[string]int{"n1": 1, "n1-node-scratch": 1, "n10-node-scratch": 0, "gpu-n1": 0, "mgmt1-nfs-home": 0} {
		r := reportOf(errorLine(fmt.Sprintf("module.c.aws_volume_attachment.attachments[%q]", key), "no") + "\x03")
		if len(r.Failed) != want || (r.Failed["n1"] != nil) == (r.Other != nil) {
			t.Errorf("%s gives %+v", key, r)
		}
	}
}

func TestACancelledRunTellsWhichNodesHung(t *testing.T) {
	r := reportOf(errorLine("", "execution halted") +
		errorLine(vm("n1"), "creating EC2 Instance: operation error EC2: RunInstances, request canceled, context canceled") +
		errorLine(vm("n2"), "net/http: request canceled (Client.Timeout exceeded while awaiting headers)") + "\x03")
	if r.Interrupted.String() != "n1" || len(r.Failed) != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestAVMThatWasDeletedOutsideTerraformIsReported(t *testing.T) {
	const drift = `{"type":"resource_drift","change":{"resource":{"addr":%q},"action":%q}}` + "\n"
	for _, log := range []string{
		fmt.Sprintf(drift+drift, vm("n1"), "delete", vm("n2"), "update"),
		fmt.Sprintf("\x1b[1m  # %s\x1b[0m has been deleted\n  # %s has changed\n", vm("n1"), vm("n2")),
	} {
		if r := reportOf(log + "\x03"); r.Vanished.String() != "n1" || len(r.Destroyed) > 0 {
			t.Errorf("%q gives %+v", log, r)
		}
	}
}

func FuzzLog(f *testing.F) {
	f.Add(textLog)
	f.Add(deleteLine("apply_errored", vm("n1"), "i-1") + errorLine(vm("n2"), `got 403 {"message": "a: b"}`) + "\x03")
	f.Fuzz(func(t *testing.T, content string) {
		log, _ := readLog(strings.NewReader(content))
		r := reportOf(content)
		if explained := len(r.Failed) > 0 || r.Provisioner != nil || r.Other != nil; !explained && len(log.errors) > 0 {
			t.Fatalf("%q has the errors %v, and the report %+v", content, log.errors, r)
		}
	})
}

func TestTheLogOfTheLastPhaseThatRanIsRead(t *testing.T) {
	logs := map[string]string{
		"plan":  fmt.Sprintf("# %s has been deleted\n\x03", vm("n2")),
		"apply": errorLine(vm("n1"), "context canceled"), // with no end marker
	}
	for applyStatus, want := range map[string]string{"canceled": "n1  true", "unreachable": " n2 false"} {
		mux := http.NewServeMux()
		server := httptest.NewServer(mux)
		defer server.Close()
		mux.HandleFunc("/runs/run-1", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"data":{"id":"run-1","relationships":{"plan":{"data":{"id":"plan"}},"apply":{"data":{"id":"apply"}}}}}`)
		})
		for path, status := range map[string]string{"/plans/plan": "finished", "/applies/apply": applyStatus} {
			phase := filepath.Base(path)
			mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `{"data":{"attributes":{"status":%q,"log-read-url":"%s/%s"}}}`, status, server.URL, phase)
			})
			mux.HandleFunc("/"+phase, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, logs[phase]) })
		}
		ours := terraform.Run{ID: "run-1", Addresses: terraform.Addresses{Instance: terraform.Address(vm("{node}"))}}
		r, err := connect(t, Options{BaseURL: server.URL + "/"}).Report(t.Context(), ours)
		if got := fmt.Sprintf("%s %s %t", r.Interrupted, r.Vanished, r.Partial); err != nil || got != want {
			t.Errorf("an apply that is %s gives %q, %v; want %q", applyStatus, got, err, want)
		}
	}
}
