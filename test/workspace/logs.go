package workspace

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// LogSecret is part of every log's URL.
const LogSecret = "SignedSecretOfTheLog"

// getPhase serves a run's plan or apply. A run that changed nothing has its whole
// log in its plan.
func (s *Server) getPhase(w http.ResponseWriter, r *http.Request) {
	phase, id, _ := strings.Cut(r.PathValue("id"), "-")
	run := s.find(id)
	if run == nil {
		fail(w, http.StatusNotFound, "not found")
		return
	}
	status := "finished"
	switch last := run.changed == (phase == "apply"); {
	case !run.Final():
		status = "running"
	case last && run.Status == "errored":
		status = "errored"
	case !last && phase == "apply":
		status = "unreachable"
	}
	reply(w, http.StatusOK, fields{"data": fields{"type": phase + "s", "id": r.PathValue("id"), "attributes": fields{
		"status": status, "log-read-url": fmt.Sprintf("%s/%s/%s", s.logs.URL, LogSecret, r.PathValue("id")),
	}}})
}

func (s *Server) serveLog(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Header.Get("Authorization") != "" {
		s.violate("the token was sent to the log's host")
	}
	if s.takeFault("GET log") != nil {
		panic(http.ErrAbortHandler)
	}
	phase, id, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"+LogSecret+"/"), "-")
	run := s.find(id)
	if run == nil {
		http.NotFound(w, r)
		return
	}
	_, _ = fmt.Fprint(w, "\x02Terraform v1.11.5\non linux_amd64\n")
	for _, line := range run.log {
		if run.changed != (phase == "apply") {
			break
		}
		if s.settings.TextLogs {
			line = asText(line)
		}
		_, _ = fmt.Fprintln(w, line)
	}
	_, _ = fmt.Fprint(w, "\x03")
}

// asText writes a JSON line as Terraform does for people.
func asText(data string) string {
	var line logLine
	_ = json.Unmarshal([]byte(data), &line)
	const bar = "\x1b[31m│\x1b[0m \x1b[0m"
	switch d := line.Diagnostic; {
	case line.Type == "apply_complete":
		verb := map[bool]string{true: "Destruction", false: "Creation"}[line.Hook.Action == "delete"]
		return fmt.Sprintf("\x1b[0m\x1b[1m%s: %s complete after 1s\x1b[0m", line.Hook.Resource.Address, verb)
	case d.Severity == "error":
		lines := []string{"\x1b[1m\x1b[31mError: \x1b[0m\x1b[1m" + d.Summary, ""}
		if d.Address != "" {
			lines = append(lines, "  with "+d.Address+",")
		}
		lines = append(lines, "  on cloud/main.tf line 24, in resource:", "  24: resource {", "", d.Detail)
		return "\x1b[31m╷\x1b[0m\n" + bar + strings.Join(lines, "\n"+bar) + "\n\x1b[31m╵\x1b[0m"
	}
	return ""
}
