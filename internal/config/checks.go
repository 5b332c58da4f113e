package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

var (
	placeholder = regexp.MustCompile(`(?i)^(<.*>|(ws-)?(x{3,}|\.{3})|change_?me|replace_?me|todo)$`)
	workspaceID = regexp.MustCompile(`^ws-[A-Za-z0-9]+$`)
	tokenChars  = regexp.MustCompile(`^[A-Za-z0-9._~+/=:-]+$`)
)

// normalize checks a value from the given place, and returns its usual form.
func (s spec) normalize(value string, origin Origin) (string, error) {
	var err error
	checked := value
	if placeholder.MatchString(value) {
		err = advise("is still a placeholder", "replace it with the real value")
	} else if s.check != nil {
		checked, err = s.check(value)
	}
	if err == nil {
		return checked, nil
	}
	subject := string(s.key)
	if !s.secret && showable(value) {
		subject = fmt.Sprintf("%s %q", s.key, text.Redact(value))
	}
	cause := fault.Of(err)
	return "", &fault.Cause{
		Kind: fault.Settings, Text: fmt.Sprintf("%s: %s %s", origin, subject, cause.Text), Next: cause.Next,
	}
}

// showable reports whether a message may quote the text. A token or a webhook's URL
// that was pasted on the wrong line is still a secret.
func showable(typed string) bool {
	mayHoldSecret := strings.Contains(typed, ".atlasv1.") || strings.Contains(typed, "@") ||
		strings.Contains(typed, "://")
	return !mayHoldSecret && len(typed) < 80
}

func advise(problem, next string) error {
	return &fault.Cause{Kind: fault.Settings, Text: problem, Next: next}
}

func checkToken(value string) (string, error) {
	switch {
	case strings.HasPrefix(value, "ENC["):
		return "", advise("is encrypted, but eyaml values are decrypted only in hiera files",
			"write the token itself, or add its file to hiera_files")
	case !tokenChars.MatchString(value):
		return "", advise("contains spaces or other characters that a token cannot have",
			"paste only the token, on one line")
	}
	return value, nil
}

func checkWorkspace(value string) (string, error) {
	const next = "use the id, which starts with ws- and is shown under the name on the workspace's page"
	switch {
	case workspaceID.MatchString(value):
		return value, nil
	case strings.Contains(value, "/"):
		return "", advise("is a URL or a path, not a workspace id", next)
	}
	return "", advise("looks like a name, not a workspace id", next)
}

func checkIdentifier(value string) (string, error) {
	if !hclsyntax.ValidIdentifier(value) {
		return "", advise("is not the name of a Terraform variable", "give the variable's name, such as pool")
	}
	return value, nil
}

func checkURL(value string) (string, error) {
	u, err := url.Parse(value)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return "", advise("is not a URL", "write the full address, starting with https://")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return "", advise("contains a user name, a ? or a #", "give only the scheme, the host and the path")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/")+"/", ""
	return u.String(), nil
}

func checkAPIURL(value string) (string, error) {
	value, err := checkURL(value)
	if err == nil && strings.Count(value, "/") == 3 { // a host alone
		value += "api/v2/"
	}
	return value, err
}

func checkBool(value string) (string, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on", "1":
		return "true", nil
	case "false", "no", "off", "0":
		return "false", nil
	}
	return "", advise("is neither true nor false", "write true or false")
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(value string) (string, error) {
		value = strings.ToLower(value)
		if !slices.Contains(choices, value) {
			return "", advise("is not a valid value", "use one of "+strings.Join(choices, ", "))
		}
		return value, nil
	}
}

// checkLogLevel also takes Python's names, as slurm-autoscale-tfe did.
func checkLogLevel(value string) (string, error) {
	python := map[string]string{
		"notset": "debug", "trace": "debug", "warning": "warn", "critical": "error", "fatal": "error",
	}
	if level, ok := python[strings.ToLower(value)]; ok {
		return level, nil
	}
	return oneOf("debug", "info", "warn", "error")(value)
}

func durationFrom(least time.Duration) func(string) (string, error) {
	return func(value string) (string, error) {
		d, err := time.ParseDuration(strings.ReplaceAll(value, " ", ""))
		if _, notNumber := strconv.ParseFloat(value, 64); err != nil && notNumber == nil {
			return "", advise("has no unit", fmt.Sprintf("write %ss for seconds, or %sm for minutes", value, value))
		}
		switch {
		case err != nil:
			return "", advise("is not a duration", "write it as 30s, 5m or 1h30m")
		case d < least:
			return "", advise("is too short", "make it at least "+least.String())
		}
		return strings.ReplaceAll(value, " ", ""), nil
	}
}

func checkBootTimeout(value string) (string, error) {
	if strings.EqualFold(value, string(boots.Auto)) {
		return string(boots.Auto), nil
	}
	if !strings.ContainsAny(value, "0123456789") {
		return "", advise("is neither auto nor a duration", "write auto, a length such as 15m, or 0s to turn it off")
	}
	return durationFrom(0)(value)
}

func checkPort(value string) (string, error) {
	port, err := strconv.ParseUint(value, 10, 16)
	if err != nil || port == 0 {
		return "", advise("is not a port", "give a number from 1 to 65535")
	}
	return strconv.FormatUint(port, 10), nil
}

func checkHostlist(value string) (string, error) {
	if _, err := hostlist.Count(value); err != nil {
		return "", advise("is not a valid hostlist: "+err.Error(), fault.Of(err).Next)
	}
	return value, nil
}

func checkTarget(value string) (string, error) {
	if err := terraform.Address(value).Check(); err != nil {
		return "", advise("is not a resource address: "+err.Error(), `write it as module.NAME.TYPE.NAME["{node}"]`)
	}
	return value, nil
}

func checkTemplate(value string) (string, error) {
	value, err := checkTarget(value)
	if err == nil && strings.Count(value, terraform.NodePlaceholder) != 1 {
		err = errors.New("must contain {node} exactly once, where the node's name goes")
	}
	return value, err
}

// checkPattern refuses what can match no address that a plan prints.
func checkPattern(value string) (string, error) {
	if !terraform.Pattern(value).Valid() {
		return "", advise("is not a resource address",
			`write it as the plan prints it, with * for any text: module.NAME.TYPE.NAME["*"]`)
	}
	return value, nil
}
