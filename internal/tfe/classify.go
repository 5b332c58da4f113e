package tfe

import (
	"regexp"
	"strings"
	"sync"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

type errorKind struct {
	kind    fault.Kind
	pattern *regexp.Regexp
	next    string
}

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))
}

// errorKinds sorts the errors in a run's log. The first match counts, so the
// order matters: clouds report empty stock as a 500 and full quota as a 403, and
// Terraform reports a rejected SSH key as a timeout.
var errorKinds = sync.OnceValue(func() []errorKind {
	return []errorKind{
		{fault.Configuration, anyOf(
			`^(unsupported|missing required|reference to undeclared|duplicate|argument or block definition)\b`,
			`^invalid (value|reference|index|function|for_each|count|expression|block)`,
			`no value for required variable`, `module not installed`, `error in function call`, `(pre|post)condition failed`,
		), "correct the Terraform code, and apply it"},
		{fault.Transient, anyOf(`rate ?limit`, `RequestLimitExceeded`, `throttl`, `too many requests`), ""},
		{fault.Capacity, anyOf(
			`quota`, `(Vcpu|Instance|Volume|Address)LimitExceeded`, `MaxSpotInstanceCount`, `Insufficient\w*Capacity`,
			`no valid host`, `not enough (hosts|resources)`, `does not have enough resources`, `RESOURCE_POOL_EXHAUSTED`, `stockout`,
			`SkuNotAvailable`, `AllocationFailed`, `Overconstrained\w*Allocation`, `capacity-not-available`, `out of (stock|capacity)`,
			`reached maximum (number|aggregate)`,
		), "raise the quota or wait for stock; slurm-tfe recover lifts the hold sooner"},
		{fault.Credentials, anyOf(`unable to authenticate`, `SSH authentication failed`, `no supported methods remain`, `permission denied \(publickey`),
			"check the SSH user and key with which Terraform reaches the Puppet server"},
		{fault.Credentials, anyOf(
			`authentication (failed|required)`, `requires authentication`, `AuthFailure`, `unauthori[sz]ed`, `AuthorizationFailed`,
			`InvalidClientTokenId`, `ExpiredToken`, `invalid_(client|grant)`, `credential`, `AADSTS\d+`, `'auth_url'`, `(got|status ?code|error):? 40[13]\b`,
		), "check the cloud's credentials in the workspace's variables"},
		{fault.Transient, anyOf(
			`connection (reset|refused|timed out|closed|lost)`, `broken pipe`, `i/o timeout`, `\bEOF\b`, `no route to host`,
			`exited without exit status`, `timeout - last error`, `handshake timeout`, `handshake failed`,
			`(got|status ?code|status|error|code)[:= ]+5\d\d\b`, `internal ?(server ?)?error`, `service ?unavailable`, `bad gateway`, `gateway time-?out`,
		), ""},
	}
})

// classify returns the cause behind an error in a run's log. One that we do not
// know is not retried.
func classify(message string) *fault.Cause {
	message = strings.Join(strings.Fields(message), " ")
	for _, k := range errorKinds() {
		if k.pattern.MatchString(message) {
			return &fault.Cause{Kind: k.kind, Text: message, Next: k.next}
		}
	}
	return &fault.Cause{Kind: fault.Unknown, Text: message, Next: "read the run's log in the workspace"}
}
