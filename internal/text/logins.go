package text

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

const afterScheme = "://"

// These match from the end of a URL's scheme. A password is seldom escaped as it should be, so
// it may hold any character, and in doubt too much is removed.
var (
	// plainHost starts a URL with no login, in which an @ belongs to the path.
	plainHost = regexp.MustCompile(`^([\w-]*\.[\w.-]*)?/`)
	login     = regexp.MustCompile(`^\S*@`)
	withPort  = regexp.MustCompile(`^[\w.-]+:\d+\b`)
	// oddLogin has spaces in its password, or was cut short before its @.
	oddLogin = regexp.MustCompile(`^([\w.%+-]+:[^\s"']\S*((\s\S+){0,3}@)?|[\w-]+\.\.\.)`)

	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// WithoutLogins removes the user and the password from every URL in s.
func WithoutLogins(s string) string {
	parts := strings.Split(s, afterScheme)
	for i := 1; i < len(parts); i++ {
		parts[i] = strings.TrimPrefix(parts[i], loginAtStart(parts[i]))
	}
	return strings.Join(parts, afterScheme)
}

func loginAtStart(s string) string {
	switch {
	case plainHost.MatchString(s):
		return ""
	case login.MatchString(s), withPort.MatchString(s):
		return login.FindString(s)
	}
	return oddLogin.FindString(s)
}

// JSONWithoutLogins does that to each string of a file that an earlier release may have written.
func JSONWithoutLogins(data []byte) []byte {
	if !bytes.Contains(data, []byte(afterScheme)) {
		return data
	}
	return jsonString.ReplaceAllFunc(data, func(quoted []byte) []byte {
		var s string
		if !bytes.Contains(quoted, []byte(afterScheme)) || json.Unmarshal(quoted, &s) != nil {
			return quoted
		}
		quoted, _ = json.Marshal(WithoutLogins(s)) // any string can be written
		return quoted
	})
}
