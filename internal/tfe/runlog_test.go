package tfe

import (
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// The messages are model-written, in the form that each provider gives them.
func TestErrorsAreSortedByWhatCanBeDone(t *testing.T) {
	for want, messages := range map[fault.Kind][]string{
		fault.Capacity: {
			`Error creating OpenStack server: Expected HTTP response code [200 202] but got 403 instead: Quota exceeded for ram`,
			`Error waiting for instance to become ready: unexpected state 'ERROR': code 500: No valid host was found`,
			`creating EC2 Instance: StatusCode: 500, api error InsufficientInstanceCapacity: We currently do not have sufficient capacity`,
			`creating EC2 Instance: api error VcpuLimitExceeded`, `Code="SkuNotAvailable"`, `Code="ZonalAllocationFailed"`,
			`The zone 'us-central1-a' does not have enough resources available to fulfill the request`, `Quota 'CPUS' exceeded`,
		},
		fault.Transient: {
			`remote-exec provisioner error: wait: remote command exited without exit status or exit signal`,
			`file provisioner error: timeout - last error: dial tcp 10.0.0.5:22: i/o timeout`, `ssh: handshake failed: EOF`,
			`read: connection reset by peer`, `but got 502 instead`, `googleapi: Error 503: backend error`, `api error RequestLimitExceeded`,
			`googleapi: Error 403: Quota exceeded for quota metric 'Queries', rateLimitExceeded`,
		},
		fault.Credentials: {
			`timeout - last error: SSH authentication failed (tf@10.0.0.5:22): ssh: handshake failed: ssh: unable to authenticate`,
			`No valid credential sources found`, `The request you have made requires authentication`, `AADSTS7000222: the secret is expired`,
		},
		fault.Configuration: {
			`Unsupported argument: An argument named "x" is not expected here`, `Invalid value for input variable`,
			`Reference to undeclared input variable: An input variable with the name "quota" has not been declared`,
		},
		fault.Unknown: {`Your query returned no results`, `image 1500 is gone`},
	} {
		for _, message := range messages {
			if got := classify(message); got.Kind != want {
				t.Errorf("%q is %s, want %s", message, got.Kind, want)
			}
		}
	}
}

const textLog = "\x02Terraform v1.15.5\n" +
	"\x1b[1mmodule.c.aws_instance.instances[\"n1\"]: Creation complete after 9s [id=i-1]\x1b[0m\n" +
	"module.c.aws_instance.instances[\"n3\"]: Destruction complete after 1s\n" +
	"╷\n│ Warning: Resource targeting is in effect\n│ not a quota\n╵\n" +
	"╷\n│ \x1b[31mError: \x1b[0mcreating EC2 Instance\n│\n│   with module.c.aws_instance.instances[\"n2\"],\n│   on main.tf line 3:\n│    3: resource {\n│\n│ VcpuLimitExceeded\n╵\n" +
	"Error: file provisioner error\n\n  with module.c.module.provision.terraform_data.d[\"mgmt1\"],\n\nEOF\n\x03"

func TestATextLogSaysWhichNodeFailedAndWhy(t *testing.T) {
	r := must(readLog(strings.NewReader(textLog))).report(`module.c.aws_instance.instances["{node}"]`, text.Line)
	if r.Created.String() != "n1" || r.Destroyed.String() != "n3" || len(r.Failed) != 1 || r.Other != nil ||
		r.Failed["n2"].Text != "creating EC2 Instance: VcpuLimitExceeded" || r.Provisioner.Kind != fault.Transient {
		t.Errorf("got %+v", r)
	}
}

func TestALogThatIsCutShortIsNotBelieved(t *testing.T) {
	for _, log := range []string{"", strings.TrimSuffix(textLog, "\x03"), strings.Repeat("x", maxLogLine+1) + "\x03"} {
		if _, err := readLog(strings.NewReader(log)); err == nil {
			t.Errorf("%.20q is taken as whole", log)
		}
	}
}

func FuzzLog(f *testing.F) {
	f.Add(textLog)
	f.Add(`{"type":"diagnostic","diagnostic":{"severity":"error","summary":"s","address":"a.b[\"n\"]"}}` + "\n\x03")
	f.Fuzz(func(t *testing.T, content string) {
		log, _ := readLog(strings.NewReader(content))
		r := log.report(`a.b["{node}"]`, text.Line)
		if explained := len(r.Failed) > 0 || r.Provisioner != nil || r.Other != nil; explained != (len(log.errors) > 0) {
			t.Fatalf("%q has the errors %v, and the report %+v", content, log.errors, r)
		}
	})
}
