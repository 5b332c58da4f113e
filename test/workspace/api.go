package workspace

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A fields is a JSON object of a reply. The replies are written out by hand, not
// from the product's types, so that a mistake in those shows.
type fields = map[string]any

func reply(w http.ResponseWriter, status int, document fields) {
	w.Header().Set("Content-Type", "application/vnd.api+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document)
}

func fail(w http.ResponseWriter, status int, title string) {
	reply(w, status, fields{"errors": []fields{{"status": strconv.Itoa(status), "title": title}}})
}

func link(kind, id string) fields {
	if id == "" {
		return fields{"data": nil}
	}
	return fields{"data": fields{"type": kind, "id": id}}
}

// routes returns the handlers, all of which run under the lock.
func (s *Server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /workspaces/{ws}":             s.getWorkspace,
		"GET /workspaces/{ws}/vars":        s.listVariables,
		"POST /workspaces/{ws}/vars":       s.createVariable,
		"PATCH /workspaces/{ws}/vars/{id}": s.updateVariable,
		"GET /workspaces/{ws}/all-vars":    s.listAllVariables,
		"GET /workspaces/{ws}/resources":   s.listResources,
		"GET /workspaces/{ws}/runs":        s.listRuns,
		"GET /account/details":             s.getAccount,
		"GET /authentication-tokens/{id}":  s.getToken,
		"GET /varsets/{id}":                s.getVariableSet,
		"POST /runs":                       s.createRun,
		"GET /runs/{id}":                   s.getRun,
		"POST /runs/{id}/actions/{action}": s.postAction,
		"GET /plans/{id}":                  s.getPhase,
		"GET /applies/{id}":                s.getPhase,
		"GET /runs/{id}/task-stages":       s.listTaskStages,

		"GET /policy-evaluations/{id}/policy-set-outcomes":       s.listPolicyOutcomes,
		"GET /tf-policy-evaluations/{id}/tf-policy-set-outcomes": s.listPolicyOutcomes,

		"GET /ping": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusNoContent)
		},
		"/": func(w http.ResponseWriter, r *http.Request) {
			s.violate("unexpected request %s %s", r.Method, r.URL)
			fail(w, http.StatusNotFound, "not found")
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			// No permission looks like a wrong id.
			if ws := r.PathValue("ws"); ws != "" && ws != ID || r.Method != http.MethodGet && s.settings.ReadOnly {
				fail(w, http.StatusNotFound, "not found")
				return
			}
			handle(w, r)
		})
	}
	return mux
}

func (s *Server) getWorkspace(w http.ResponseWriter, _ *http.Request) {
	current, lockedBy := link("runs", ""), link("users", s.settings.LockedBy)
	running := s.current != nil && !s.current.Final()
	if s.current != nil {
		current = link("runs", s.current.ID)
	}
	if running {
		lockedBy = current
	}
	if s.settings.HideLocker {
		lockedBy = link("users", "")
	}
	writes, mode := !s.settings.ReadOnly, "remote"
	if s.settings.Local {
		mode = "local"
	}
	reply(w, http.StatusOK, fields{"data": fields{
		"type": "workspaces", "id": ID,
		"attributes": fields{
			"name": "cluster", "auto-apply": s.settings.AutoApply, "locked": running || s.settings.LockedBy != "",
			"execution-mode": mode, "resource-count": len(s.resources()),
			"auto-destroy-at": date(s.settings.AutoDestroy),
			"permissions": fields{
				"can-queue-run": writes, "can-queue-apply": writes,
				"can-update-variable": writes, "can-read-variable": true,
			},
		},
		"relationships": fields{
			"organization": link("organizations", "lab"), "current-run": current, "locked-by": lockedBy,
			"outputs": fields{"data": []fields{}}, "remote-state-consumers": fields{"links": fields{"related": "/"}},
		},
	}})
}

func variableJSON(id string, v Variable) fields {
	attributes := fields{
		"key": v.Key, "value": v.Value, "category": v.Category,
		"hcl": v.HCL, "sensitive": v.Sensitive, "description": nil,
	}
	if v.Description != "" {
		attributes["description"] = v.Description
	}
	if v.Sensitive {
		attributes["value"] = nil
	}
	return fields{"type": "vars", "id": id, "attributes": attributes}
}

func (s *Server) ownVariables() []fields {
	all := []fields{}
	for i, v := range slices.Backward(s.settings.Variables) {
		all = append(all, variableJSON(fmt.Sprint("var-", i), v))
	}
	return all
}

func (s *Server) listVariables(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, fields{"data": s.ownVariables()})
}

func (s *Server) listAllVariables(w http.ResponseWriter, r *http.Request) {
	all := s.ownVariables()
	for i, set := range s.settings.Sets {
		for j, v := range set.Variables {
			item := variableJSON(fmt.Sprintf("var-set%d-%d", i, j), v)
			item["relationships"] = fields{"varset": link("varsets", fmt.Sprint("varset-", i))}
			all = append(all, item)
		}
	}
	page(w, r, len(all), func(i int) fields { return all[i] })
}

// index returns the number in an id such as var-3, if it is below limit.
func index(w http.ResponseWriter, r *http.Request, limit int) (int, bool) {
	_, number, _ := strings.Cut(r.PathValue("id"), "-")
	i, err := strconv.Atoi(number)
	if err != nil || i >= limit {
		fail(w, http.StatusNotFound, "not found")
		return 0, false
	}
	return i, true
}

func (s *Server) getVariableSet(w http.ResponseWriter, r *http.Request) {
	if i, ok := index(w, r, len(s.settings.Sets)); ok {
		set := s.settings.Sets[i]
		attributes := fields{"name": set.Name, "priority": set.Priority}
		data := fields{"type": "varsets", "id": r.PathValue("id"), "attributes": attributes}
		reply(w, http.StatusOK, fields{"data": data})
	}
}

// A written is the body of a POST or a PATCH.
type written[A any] struct {
	Type, ID      string
	Attributes    A
	Relationships struct {
		Workspace struct{ Data struct{ Type, ID string } }
	}
}

func read[A any](s *Server, w http.ResponseWriter, r *http.Request, kind string) (written[A], bool) {
	var body struct{ Data written[A] }
	err := json.NewDecoder(r.Body).Decode(&body)
	if err != nil || body.Data.Type != kind || r.Header.Get("Content-Type") != "application/vnd.api+json" {
		s.violate("bad body for %s %s: %v", r.Method, r.URL, err)
		fail(w, http.StatusUnprocessableEntity, "invalid")
		return body.Data, false
	}
	return body.Data, true
}

func (s *Server) createVariable(w http.ResponseWriter, r *http.Request) {
	body, ok := read[Variable](s, w, r, "vars")
	switch {
	case !ok:
	case slices.ContainsFunc(s.settings.Variables, func(v Variable) bool {
		return v.Key == body.Attributes.Key && v.Category == body.Attributes.Category
	}):
		fail(w, http.StatusUnprocessableEntity, "Key has already been taken")
	default:
		s.settings.Variables = slices.Insert(s.settings.Variables, 0, body.Attributes)
		reply(w, http.StatusCreated, fields{"data": variableJSON("var-0", body.Attributes)})
	}
}

func (s *Server) updateVariable(w http.ResponseWriter, r *http.Request) {
	i, ok := index(w, r, len(s.settings.Variables))
	if !ok {
		return
	}
	body, ok := read[json.RawMessage](s, w, r, "vars")
	v := s.settings.Variables[i] // an attribute that is left out stays as it is
	switch {
	case !ok:
	case json.Unmarshal(body.Attributes, &v) != nil:
		fail(w, http.StatusUnprocessableEntity, "invalid")
	case len(v.Value) > 256<<10:
		fail(w, http.StatusUnprocessableEntity, "Value is too long")
	case utf8.RuneCountInString(v.Description) > 512:
		fail(w, http.StatusUnprocessableEntity, "Description is too long")
	default:
		s.settings.Variables[i] = v
		reply(w, http.StatusOK, fields{"data": variableJSON(r.PathValue("id"), v)})
	}
}

func page(w http.ResponseWriter, r *http.Request, total int, item func(int) fields) {
	number, _ := strconv.Atoi(r.URL.Query().Get("page[number]"))
	size, _ := strconv.Atoi(r.URL.Query().Get("page[size]"))
	number, size = max(number, 1), min(size, 100)
	if size == 0 {
		size = 20
	}
	items := []fields{}
	for i := (number - 1) * size; i < min(number*size, total); i++ {
		items = append(items, item(i))
	}
	pagination, links := fields{"current-page": number, "next-page": nil, "total-count": total}, fields{"next": nil}
	if number*size < total {
		pagination["next-page"], links["next"] = number+1, "https://service.invalid/next"
	}
	reply(w, http.StatusOK, fields{"data": items, "links": links, "meta": fields{"pagination": pagination}})
}

func (s *Server) listResources(w http.ResponseWriter, r *http.Request) {
	var shown state
	for _, version := range s.states {
		if time.Since(version.at) >= s.settings.ListLag {
			shown = version
		}
	}
	addresses := slices.Sorted(maps.Keys(shown.resources))
	first := true
	page(w, r, len(addresses), func(i int) fields {
		if first && i > 0 && i == s.settings.RepeatsRow {
			i--
		}
		first = false
		return fields{"type": "resources", "id": fmt.Sprint("wsr-", i), "attributes": fields{
			"address":                      strings.ReplaceAll(addresses[i], "module.", ""),
			"modified-by-state-version-id": fmt.Sprint("sv-", shown.changedIn[addresses[i]]),
		}}
	})
}

func (s *Server) runJSON(r *Run) fields {
	source := map[bool]string{true: "tfe-configuration-version", false: "tfe-api"}[r.FromGit]
	timestamps := fields{}
	if r.Final() {
		timestamps[strings.ReplaceAll(r.Status, "_", "-")+"-at"] = r.Ended.UTC().Format(time.RFC3339)
	}
	return fields{
		"type": "runs", "id": r.ID,
		"attributes": fields{
			"status": r.Status, "message": r.Message, "source": source,
			"created-at": r.Created.UTC().Format(time.RFC3339), "status-timestamps": timestamps,
			"auto-apply": r.AutoApply, "target-addrs": r.Targets, "is-destroy": r.Destroy, "plan-only": r.PlanOnly,
			"actions": fields{
				"is-confirmable": s.allows(r, "apply"),
				"is-discardable": s.allows(r, "discard"),
				"is-cancelable":  s.allows(r, "cancel"),
			},
		},
		"relationships": fields{
			"plan": link("plans", "plan-"+r.ID), "apply": link("applies", "apply-"+r.ID),
			"comments":              fields{"data": []fields{}},
			"tf-policy-evaluations": r.evaluations("tf-policy-evaluations", TerraformPolicy),
		},
	}
}

func (s *Server) listRuns(w http.ResponseWriter, r *http.Request) {
	runs := slices.DeleteFunc(slices.Clone(s.runs), s.forgotten)
	page(w, r, len(runs), func(i int) fields { return s.runJSON(runs[len(runs)-1-i]) })
}

func (s *Server) forgotten(r *Run) bool { return r == nil || s.settings.ForgetRuns && r.Final() }

func (s *Server) getRun(w http.ResponseWriter, r *http.Request) {
	if run := s.find(r.PathValue("id")); !s.forgotten(run) {
		reply(w, http.StatusOK, fields{"data": s.runJSON(run)})
	} else {
		fail(w, http.StatusNotFound, "not found")
	}
}

func (s *Server) createRun(w http.ResponseWriter, r *http.Request) {
	type attributes struct {
		Message   string
		Targets   []string `json:"target-addrs"`
		AutoApply bool     `json:"auto-apply"`
		Variables []Variable
	}
	body, ok := read[attributes](s, w, r, "runs")
	if !ok {
		return
	}
	if body.Relationships.Workspace.Data.ID != ID {
		fail(w, http.StatusNotFound, "not found")
		return
	}
	if s.settings.Local {
		fail(w, http.StatusUnprocessableEntity, "Runs cannot be created in a workspace with local execution")
		return
	}
	a := body.Attributes
	for i := range a.Variables {
		a.Variables[i].Category, a.Variables[i].HCL = "terraform", true
	}
	run := s.queue(&Run{Message: a.Message, Targets: a.Targets, AutoApply: a.AutoApply}, a.Variables)
	reply(w, http.StatusCreated, fields{"data": s.runJSON(run)})
}
