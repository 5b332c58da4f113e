package terraform

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// A sample is an error as a provider prints it. Its labels are model-labelled.
type sample struct {
	Summary, Detail     string
	Phase, Cause, Scope string
	Kind                fault.Kind
	KeyWords            string `json:"key_words"`
}

// kind returns the kind that the labels call for.
func (s sample) kind() fault.Kind {
	switch {
	case s.Kind != "":
		return s.Kind
	case s.Cause == "quota":
		return fault.Capacity
	case s.Phase == "destroy" && s.Cause != "transient":
		return fault.Undeletable
	case s.Cause == "configuration" && s.Scope == "kind":
		return fault.NotOffered
	case s.Cause == "ssh":
		return map[string]fault.Kind{
			"unable to authenticate":     fault.Credentials,
			"exited without exit status": fault.Transient,
			"exited with status 1":       fault.Provisioning,
		}[s.KeyWords]
	}
	return fault.Kind(s.Cause)
}

func TestErrorsAreSortedByWhatCanBeDone(t *testing.T) {
	for _, file := range []string{"cloud-errors.json", "more-errors.json"} {
		var samples []sample
		if err := json.Unmarshal(must(os.ReadFile("testdata/"+file)), &samples); err != nil || len(samples) == 0 {
			t.Fatal(file, err)
		}
		for _, s := range samples {
			got := classify(event{summary: s.Summary, detail: s.Detail}.message(), false)
			if got.Kind != s.kind() || !strings.Contains(text.Clip(got.Text, 200), s.KeyWords) {
				t.Errorf("%s: got %s, %q; want %s, with %q near the start",
					file, got.Kind, got.Text, s.kind(), s.KeyWords)
			}
			// How far a passing error reaches shows only when it repeats, and a lock is met only by a delete.
			hasScope := s.Scope != "" && got.Kind != fault.Transient && got.Kind != fault.Undeletable
			if hasScope && got.Kind.Scope().String() != s.Scope {
				t.Errorf("%q has the scope %s, want %s", got.Text, got.Kind.Scope(), s.Scope)
			}
			if s.Cause != "" && got.Quota != (s.Cause == "quota") {
				t.Errorf("%q is said to be of the quota: %t", got.Text, got.Quota)
			}
			if got.Next == "" && got.Kind != fault.Transient {
				t.Errorf("%q has no next step", got.Text)
			}
		}
	}
}

func TestNamesAndURLsNeverDecideTheKind(t *testing.T) {
	for _, chosen := range []string{
		"https://example.com/unauthorized", "projects/stockout/zones/a", "hpc-throttled-node1",
		`"unauthorized"`, "/var/AuthFailure/x", "module.stockout.a.b",
	} {
		if got := classify(fmt.Sprintf("creating %s: something new", chosen), false); got.Kind != fault.Unknown {
			t.Errorf("%s makes it %s", chosen, got.Kind)
		}
	}
}

func TestAnUnknownErrorKeepsItsCauseInFront(t *testing.T) {
	got := classify("creating server: "+strings.Repeat("calling the next layer: ", 20)+"the rack is on fire", false)
	if !strings.Contains(text.Clip(got.Text, 200), "the rack is on fire (creating server)") {
		t.Errorf("got %q", got.Text)
	}
	got = classify("Something is new: "+strings.Repeat("Here is advice. ", 20), false)
	if !strings.HasPrefix(got.Text, "Something is new") {
		t.Errorf("got %q", got.Text)
	}
}

func TestAlreadyExistsSaysWhatToDelete(t *testing.T) {
	const id = "/subscriptions/1/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/hpc-node3"
	got := classify(`A resource with the ID "`+id+`" already exists`, false)
	if !strings.Contains(got.Next, id+": delete it") {
		t.Errorf("got %+v", got)
	}
}

func TestAPortInUseIsNotToBeDeletedItself(t *testing.T) {
	if got := classify("PortInUse", false); !strings.Contains(got.Next, "delete the VM that still uses it") {
		t.Errorf("got %+v", got)
	}
}

func TestAFailedDeleteBlamesTheVMUnlessTheCausePassesOrStopsAll(t *testing.T) {
	for message, want := range map[string]fault.Kind{
		"AuthFailure": fault.Credentials, "bad gateway": fault.Transient, "no valid host": fault.Undeletable,
	} {
		wantEqual(t, message, classify(message, true).Kind, want)
		wantEqual(t, message, classify("deleting server: "+message, false).Kind, want)
	}
}

func TestTheCauseMovesToTheFrontOnlyWhereItCouldBeCutOff(t *testing.T) {
	advice, layers := strings.Repeat(" Try later.", 20), strings.Repeat("a layer: ", 10)
	for message, want := range map[string]string{
		"creating: no valid host":                            "creating: no valid host",
		"creating: no valid host." + advice:                  "no valid host.",
		"creating: " + layers + "no valid host":              "no valid host (creating)",
		"googleapi: Error 400: no valid host." + advice:      "Error 400: no valid host.",
		"creating: googleapi: Error 400: " + layers + advice: "Error 400: a layer",
		"creating: " + layers + "the rack is on fire":        "creating: a layer",
	} {
		if got := classify(message, false).Text; !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %q, want %q first", message, got, want)
		}
	}
}

// The messages are model-written.
func TestShortErrorsAreSorted(t *testing.T) {
	for want, messages := range map[fault.Kind][]string{
		fault.Capacity: {
			`Error creating OpenStack server: Expected HTTP response code [200 202] ` +
				`but got 403 instead: Quota exceeded for ram`,
			`Error waiting for instance to become ready: unexpected state 'ERROR': code 500: No valid host was found`,
			`creating EC2 Instance: StatusCode: 500, api error InsufficientInstanceCapacity: ` +
				`We currently do not have sufficient capacity`,
			`creating EC2 Instance: api error VcpuLimitExceeded`,
			`Code="SkuNotAvailable"`, `Code="ZonalAllocationFailed"`,
			`The zone 'us-central1-a' does not have enough resources available to fulfill the request`,
			`Quota 'CPUS' exceeded`,
		},
		fault.Transient: {
			`remote-exec provisioner error: wait: remote command exited without exit status or exit signal`,
			`file provisioner error: timeout - last error: dial tcp 10.0.0.5:22: i/o timeout`,
			`ssh: handshake failed: EOF`,
			`read: connection reset by peer`, `but got 502 instead`,
			`googleapi: Error 503: backend error`, `api error RequestLimitExceeded`,
			`googleapi: Error 403: Quota exceeded for quota metric 'Queries', rateLimitExceeded`,
		},
		fault.Credentials: {
			`timeout - last error: SSH authentication failed (tf@10.0.0.5:22): ` +
				`ssh: handshake failed: ssh: unable to authenticate`,
			`No valid credential sources found`, `The request you have made requires authentication`,
			`AADSTS7000222: the secret is expired`,
		},
		fault.Configuration: {
			`Unsupported argument: An argument named "x" is not expected here`, `Invalid value for input variable`,
			`Reference to undeclared input variable: An input variable with the name "quota" has not been declared`,
		},
		fault.Unknown: {`image 1500 is gone`},
	} {
		for _, message := range messages {
			if got := classify(message, false); got.Kind != want {
				t.Errorf("%q is %s, want %s", message, got.Kind, want)
			}
		}
	}
}

func TestADeniedRequestIsNotBlamedOnTheCredentials(t *testing.T) {
	for message, want := range map[string]string{
		"creating server: but got 403 instead: Policy doesn't allow this flavor": nextDenied,
		"creating EC2 Instance: api error UnauthorizedOperation":                 nextDenied,
		"creating server: but got 401 instead":                                   nextCredentials,
		"StatusCode: 403, api error InvalidClientTokenId":                        nextCredentials,
	} {
		wantEqual(t, message, classify(message, false).Next, want)
	}
}
