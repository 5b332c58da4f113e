package terraform

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

type errorKind struct {
	kind    fault.Kind
	pattern *regexp.Regexp
	next    string
}

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))
}

// httpStatus matches an HTTP status in the ways that the clouds' SDKs give one.
func httpStatus(code string) string {
	return `\b(got|status ?code|status|error|code|http|response)"?[:= ]+` + code + `\b`
}

const (
	nextCredentials = "check the cloud's credentials in the workspace's variables"
	nextDenied      = "the cloud denies this request: check that the project may use this instance type and image, " +
		"and that the workspace's account has the permission"
	nextNotOffered  = "check in main.tf that the cloud offers this instance type, image, network and zone"
	nextUndeletable = "look at it in the cloud's console, and remove its lock or delete it there"
	nextQuota       = "wait for other VMs to be destroyed; or raise the quota, then run slurm-tfe recover"
	nextUnknown     = "read the run's log in the workspace"
)

// errorKinds sorts the errors in a run's log. The first match counts, so what a
// cloud says goes before how it was sent: clouds report empty stock as a 500 and full
// quota as a 403, and Terraform reports a rejected SSH key as a timeout.
var errorKinds = sync.OnceValue(func() []errorKind {
	return []errorKind{
		{fault.Configuration, anyOf(
			`^moved resource instances excluded`,
		), "apply one run without targets in the workspace, after reading its plan"},
		{fault.Configuration, anyOf(
			`^(unsupported|missing required|reference to undeclared|duplicate|`+
				`argument or block definition|unclosed|cycle)\b`,
			`^invalid (value|reference|index|function|for_each|count|expression|`+
				`block|template|operand|resource type|provider conf|character|target|default)`,
			`^(incorrect attribute value|inconsistent (conditional|dependency lock)|`+
				`incompatible provider|insufficient \w+ blocks|conflicting configuration)`,
			`^(value for undeclared variable|call to unknown function|attempt to \w+ .*null value|`+
				`unreadable module|module (not installed|not found|source has changed))`,
			`no value for required variable`, `error in function call`, `(pre|post)condition failed`,
			`provider configuration not present`, `no available releases match`,
			`does not match configured version constraint`, `no (terraform )?configuration files`,
			`instance cannot be destroyed`,
		), "correct the Terraform code, and apply it"},
		{fault.Transient, anyOf(
			`rate ?limit`, `RequestLimitExceeded`, `\bthrottl(ed|ing)`, `too ?many ?requests`, `\brate exceeded`,
			`quota metric .* per (minute|\d+ seconds)`,
		), ""},
		{fault.Capacity, quotaErrors(), nextQuota},
		{fault.Capacity, anyOf(
			`Insufficient\w*Capacity`, `UnfulfillableCapacity`, `ReservationCapacityExceeded`,
			`InsufficientFreeAddresses`, `SpotMaxPriceTooLow`, `no Spot capacity`, `no valid host`,
			`not enough (hosts|resources|memory|(free )?space)`, `no more IP addresses`,
			`no fixed IP addresses available`, `exhausted all hosts`, `does not have enough resources`,
			`\w*(RESOURCE_POOL|IP_SPACE)_EXHAUSTED`, `IP space of .* is exhausted`, `\bstockout\b`,
			`is currently unavailable in the`, `SkuNotAvailable`, `\w*AllocationFailed`, `Overconstrained\w*Allocation`,
			`SubnetIsFull`, `not have sufficient [^:]{0,30}capacity`, `out of (stock|capacity)`,
			`no space left on device`, `cannot allocate memory`,
		), "wait for the cloud to have room, or use another instance type; " +
			"to try again sooner, run slurm-tfe recover"},
		// This is all that OpenStack's provider says when no host has room.
		{fault.Capacity, anyOf(
			`unexpected state 'ERROR', wanted target 'ACTIVE'`,
		), "OpenStack gives no reason, and most often has no room; " +
			"openstack server show prints the fault while the server exists"},
		{fault.Credentials, anyOf(
			`SSH authentication failed`, `ssh: unable to authenticate`, `no supported methods remain`,
			`permission denied \(publickey`, `failed to (read|parse) ssh private key`,
		), "check the SSH user and key with which Terraform reaches the Puppet server"},
		{fault.Credentials, anyOf(
			`authentication (failed|required)`, `requires authentication`, `unable to authenticate`, `'auth_url'`,
			`application credential (is|has) expired`, `AuthFailure`, `InvalidClientTokenId`,
			`ExpiredToken`, `RequestExpired`, `SignatureDoesNotMatch`, `no valid credential sources`,
			`\w*AuthenticationToken\w*`, `AADSTS\d+`, `DisabledSubscription`,
			`could not configure AzureCli`, `\binvalid_(client|grant)\b`, `could not find default credentials`,
			`no credentials loaded`,
		), nextCredentials},
		// The cloud has accepted the credentials, and may deny only one instance type.
		{fault.Credentials, anyOf(
			`UnauthorizedOperation`, `AuthorizationFailed`,
		), nextDenied},
		{fault.Exists, anyOf(
			`already ?exists`, `needs to be imported`, `\w+\.Duplicate\b`,
		), ""},
		{fault.Exists, anyOf(
			`\w+\.InUse\b`, `(Port|Nic|Volume)InUse`, `\b(is|are) (still|already|currently) (in use|being used)`,
		), "in the cloud's console, delete the VM that still uses it, which Terraform does not know; " +
			"then run slurm-tfe recover"},
		{fault.Undeletable, anyOf(
			`may not be (terminated|deleted)`, `ScopeLocked`, `\b(instance|server)( \S+)? is (locked|protected)`,
			`deletion ?protection`, `protected against deletion`,
		), nextUndeletable},
		{fault.NotOffered, anyOf(
			`query returned (no|more than one) result`, `collecting instance settings`,
			`Invalid(AMIID|Subnet\w*|Group|KeyPair|Snapshot)\.\w+`, `error Unsupported\w*:`, `OptInRequired`,
			`\w*Image(NotFound|VersionDeprecated)`, `Marketplace\w+`, `legal terms`, `RequestDisallowedByPolicy`,
			`InvalidResourceReference`, `cannot boot Hypervisor Generation`,
			`(not|n't|unable to|failed to) (find|resolve|retrieve|get) (an? |`+
				`the |requested )*(image|flavor|machine type)`,
			`failed getting (remote )?image`,
			`\b(image|flavor|(machine|instance) type|VM size|key ?pair|network|availability zone)`+
				`\b[^:]{0,100}(\bnot (be )?(found|available|supported|active|valid)`+
				`|n't be found|does not exist|too small)`,
			`invalid (image|flavor|key_name|machine ?type)`, `\bthe resource \S+ was not found`,
			`\binvalid value for field`, `\bInvalidParameter\w*`,
		), nextNotOffered},
		{fault.Transient, anyOf(
			interruption, `\b(dial|read|write) tcp\b`,
			`connection (may have been )?(reset|refused|timed out|closed|lost)`, `broken pipe`, `i/o timeout`,
			`\bEOF\b`, `no route to host`, `network is unreachable`, `no such host`, `could not resolve host`,
			`server misbehaving`, `failure in name resolution`, `(client\.|handshake )timeout`, `deadline exceeded`,
			`giving up after \d+ attempt`, `exited without exit status`, `timeout - last error`, `handshake failed`,
			`timeout while waiting`, `\w*TimedOut\b`, `plugin did not respond`, `acquiring the state lock`,
			`saved plan is stale`,
		), ""},
		{fault.Credentials, anyOf(
			httpStatus(`401`), `\bunauthori[sz]ed\b`, `\b(invalid|expired) credentials`,
		), nextCredentials},
		{fault.Credentials, anyOf(
			httpStatus(`403`), `\bnot authori[sz]ed`, `\bAccessDenied`, `request forbidden`,
			`policy does(n't| not) allow`,
		), nextDenied},
		{fault.Transient, anyOf(
			httpStatus(`(5\d\d|429|408)`), `internal ?(server ?|execution ?|operation ?)?error`, `service ?unavailable`,
			`bad gateway`, `gateway timeout`, `temporar(y|ily) (overloading|unavailable)`, `try again later`,
			`\bRetryableError`, `OperationPreempted`, `resourceNotReady`, `another ?operation ?(is )?in ?progress`,
		), ""},
		{fault.Provisioning, anyOf(
			`process exited with status \d+`,
		), "read the provisioner's output in the run's log, and check the Puppet server's disk and logs"},
	}
})

var quotaErrors = sync.OnceValue(func() *regexp.Regexp {
	return anyOf(
		`\bquota\b[^:]{0,60}\b(exceeded|reached)`, `exceed(s|ed|ing)\b[^:]{0,80}\bquota\b`,
		`\w*(QuotaExceeded|ExceedsAvailableQuota|OverQuota|QUOTA_EXCEEDED)`, `\b\w+Limit(Exceeded|Reached)`,
		`MaxSpot\w+Exceeded`, `maximum number of [^:]{0,40}exceeded`, `reached maximum (number|aggregate)`,
	)
})

// interruption matches the error of an operation that a cancelled run cut short.
const interruption = `context cancell?ed|^(request|operation) cancell?ed|^execution halted`

var (
	interrupted = sync.OnceValue(func() *regexp.Regexp { return anyOf(interruption) })
	deleting    = sync.OnceValue(func() *regexp.Regexp {
		return anyOf(`^[^:]*\b(delet(e|ing)|terminating|destroy(ing)?|detaching)\b`)
	})

	// chosenWords matches what is no part of an error's wording, and can hold any word:
	// URLs, paths, hosts, addresses, ids and names.
	chosenWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\w+://[^\s"'\]]+|[\w.-]*/[\w.-]+/[\w./-]*|[\w.-]{2,}/[\w.-]+|` +
			`\w+(-+\w+)+|\b[a-z0-9_]+(\.[a-z0-9_]+)+|(?:^|[ (])["'][a-z][a-z0-9]*["']`)
	})
	// existing matches the name or id of what is in the way.
	existing = sync.OnceValue(func() *regexp.Regexp { return anyOf(`["']([^"'\s]+)["'] already exists`) })
)

// masked returns s with the chosen words blotted out, and all else in its place.
func masked(s string) string {
	return chosenWords().ReplaceAllStringFunc(s, func(word string) string {
		rest := strings.TrimLeft(word, " (")
		return word[:len(word)-len(rest)] + strings.Repeat("~", len(rest))
	})
}

const maxMessage = 4096 // a reply can be a whole web page

// classify returns the cause behind an error in a run's log, which may be known to come from a delete.
func classify(message string, isDelete bool) *fault.Cause {
	// A login goes first, as it cannot be told once the message is cut or reordered.
	message = text.Clip(text.WithoutLogins(strings.Join(strings.Fields(message), " ")), maxMessage)
	words := masked(message)
	found := errorKind{kind: fault.Unknown, next: nextUnknown}
	for _, k := range errorKinds() {
		if k.pattern.MatchString(words) {
			found = k
			break
		}
	}
	cause := &fault.Cause{Kind: found.kind, Text: causeFirst(message, found.pattern), Next: found.next}
	passes := cause.Kind == fault.Transient || cause.Kind.Scope() == fault.ClusterScope
	ofDelete := isDelete || deleting().MatchString(words)
	switch {
	case ofDelete && !passes: // it says nothing of building others
		cause.Kind, cause.Next = fault.Undeletable, nextUndeletable
	case found.pattern == quotaErrors():
		cause.Quota = true
	case cause.Kind == fault.Exists && cause.Next == "":
		what := "the resource of that name"
		if m := existing().FindStringSubmatch(message); m != nil {
			what = m[1]
		}
		cause.Next = fmt.Sprintf(
			"Terraform does not know %s: delete it in the cloud's console, then run slurm-tfe recover", what)
	}
	return cause
}
