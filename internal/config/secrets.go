package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

const writeAssignment = "write NAME='value' on a line of its own, with no space around the ="

// secretsLayer reads env.secrets as bash would parse it, and executes nothing. Lines that set
// other names, or are other shell code, belong to the wrappers that source the file.
func (l *loader) secretsLayer(path, content string) (layer, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(content), path)
	if err != nil {
		return nil, shellError(path, err)
	}
	known, variables := envNames(), map[string]variable{}
	for _, stmt := range file.Stmts {
		if name := nameWithoutValue(stmt); slices.Contains(known, name) {
			return nil, fault.New(fault.Settings, "%s: %s has no = right after it", lineOf(path, stmt), name).
				WithNext(writeAssignment)
		}
		plain, _ := unconditional(stmt)
		for _, a := range within[*syntax.Assign](stmt) {
			if a.Naked { // an option, or export NAME
				continue
			}
			name, where := a.Name.Value, lineOf(path, a)
			switch ours, isPlain := slices.Contains(known, name), slices.Contains(plain, a); {
			case ours && isPlain:
				value, err := literalValue(stmt, a, known)
				if err != nil {
					return nil, fault.New(fault.Settings, "%s: %s %v", where, name, err).
						WithNext("%s", fault.Of(err).Next)
				}
				variables[name] = variable{value, Origin(where + ", " + name)} // the last one wins, as in a shell
			case ours:
				const ignored = "%s: %s is ignored, because it is set by shell code and this file is never executed"
				l.Ignored = append(l.Ignored, fault.New(fault.Settings, ignored, where, name).
					WithNext("write %s=value on a line of its own", name))
			case isPlain:
				if err := l.unknownName(name, where, known); err != nil {
					return nil, err
				}
			}
		}
	}
	return variableLayer(variables, filepath.Dir(path)), nil
}

// shellError leaves out the library's words, as they can quote a secret.
func shellError(path string, err error) error {
	where := path
	if parse, ok := errors.AsType[syntax.ParseError](err); ok {
		where = fmt.Sprintf("%s:%d", path, parse.Pos.Line())
	}
	return fault.New(fault.Settings, "%s: not valid shell syntax", where).
		WithNext("close every quote, replace any <placeholder>, and " + writeAssignment)
}

func lineOf(path string, node syntax.Node) string {
	return fmt.Sprintf("%s:%d", path, node.Pos().Line())
}

// within returns the nodes of one type in the tree.
func within[T syntax.Node](root syntax.Node) (found []T) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if node, ok := node.(T); ok {
			found = append(found, node)
		}
		return true
	})
	return found
}

// nameWithoutValue returns NAME from NAME = value, NAME: value or export NAME = value, none of which sets it.
func nameWithoutValue(stmt *syntax.Stmt) string {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		if len(cmd.Args) > 0 {
			return strings.TrimSuffix(cmd.Args[0].Lit(), ":")
		}
	case *syntax.DeclClause:
		if len(cmd.Args) > 1 && cmd.Args[0].Naked && cmd.Args[0].Name != nil && cmd.Args[1].Name == nil {
			return cmd.Args[0].Name.Value
		}
	}
	return ""
}

// unconditional returns the assignments that the statement always makes, and whether it does nothing else.
func unconditional(stmt *syntax.Stmt) (assigns []*syntax.Assign, only bool) {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return cmd.Assigns, len(cmd.Args) == 0
	case *syntax.DeclClause:
		return cmd.Args, true
	case *syntax.BinaryCmd:
		assigns, only = unconditional(cmd.X)
		if only && cmd.Op == syntax.AndStmt {
			more, only := unconditional(cmd.Y)
			return slices.Concat(assigns, more), only
		}
	}
	return assigns, false
}

// literalValue returns the value without its quotes. It refuses one that a shell would compute or cut short.
func literalValue(stmt *syntax.Stmt, a *syntax.Assign, known []string) (string, error) {
	expansions := len(within[*syntax.ParamExp](a)) + len(within[*syntax.CmdSubst](a)) +
		len(within[*syntax.ArithmExp](a)) + len(within[*syntax.ProcSubst](a))
	if expansions == 0 && !a.Append && a.Array == nil && a.Index == nil {
		if cutShort(stmt, a, known) {
			return "", advise("has a space, &, < or > in a value without quotes", writeAssignment)
		}
		if value, err := expand.Literal(&expand.Config{}, a.Value); err == nil {
			return value, nil
		}
	}
	return "", advise("needs a shell to compute its value, but this file is never executed", "write the value itself")
}

// cutShort reports whether what follows the assignment looks like the rest of its value, as in KEEP=a1 b1.
func cutShort(stmt *syntax.Stmt, a *syntax.Assign, known []string) bool {
	strayWord := func(next *syntax.Assign) bool {
		return next.Pos().After(a.Pos()) && next.Naked && (next.Name == nil || !slices.Contains(known, next.Name.Value))
	}
	beforeCommand := func(call *syntax.CallExpr) bool { return len(call.Args) > 0 && slices.Contains(call.Assigns, a) }
	return stmt.Background || len(stmt.Redirs) > 0 ||
		slices.ContainsFunc(within[*syntax.Assign](stmt), strayWord) ||
		slices.ContainsFunc(within[*syntax.CallExpr](stmt), beforeCommand)
}

var (
	trailingComment = regexp.MustCompile(`(^|\s)#.*`)
	// tokenAssignment matches a line that was copied from env.secrets.
	tokenAssignment = regexp.MustCompile(`^(?:export\s+)?(?:SLURM_)?TFE_TOKEN\s*=\s*([^;]*).*`)
)

// readTokenFile returns the one line of the file that is not blank or a comment.
func readTokenFile(path string) (string, Origin, error) {
	content, err := safefile.ReadText(path)
	if err != nil {
		return "", "", fault.New(fault.Settings, "cannot read the token: %v", err).
			WithNext("check token_file, and that the Slurm user can read it")
	}
	var token string
	var origin Origin
	for i, line := range strings.Split(content, "\n") {
		line = strings.TrimSpace(trailingComment.ReplaceAllString(line, ""))
		line = tokenAssignment.ReplaceAllString(line, "$1")
		if line == "" {
			continue
		}
		if token != "" {
			return "", "", fault.New(fault.Settings, "%s:%d: there is a second line after the token", path, i+1).
				WithNext("leave only the token in the file, on one line")
		}
		token, origin = strings.Trim(line, `"'`), Origin(fmt.Sprintf("%s:%d", path, i+1))
	}
	if token == "" {
		return "", "", fault.New(fault.Settings, "%s contains no token", path).
			WithNext("put the token in it, on one line")
	}
	return token, origin, nil
}
