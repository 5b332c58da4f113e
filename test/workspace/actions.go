package workspace

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

// Confirm applies a run that waits for confirmation, as a person would, or lets it
// past the policy that stopped it. It reports whether the run was waiting.
func (s *Server) Confirm(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.find(id)
	if r != nil && r.awaitsOverride() {
		r.awaitConfirmation()
		return true
	}
	return r != nil && s.act(r, "apply")
}

// Discard ends a run that is not applying, as a person would.
func (s *Server) Discard(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.find(id); r != nil && !r.Final() && r.Status != "applying" {
		r.end("discarded")
	}
}

func (r *Run) awaitConfirmation() {
	r.Status = "planned"
	if r.AutoApply {
		r.Status = "apply_queued"
	}
}

// allows reports whether the run is in a state for the action.
func (s *Server) allows(r *Run, action string) bool {
	switch action {
	case "apply":
		return r.Status == "planned"
	case "discard":
		return r.Status == "planned" || r.awaitsOverride() ||
			r.Status == "pending" && s.settings.DiscardPending
	default:
		return slices.Contains([]string{"plan_queued", "planning", "apply_queued", "applying"}, r.Status)
	}
}

// act carries an action out, if the run's state allows it.
func (s *Server) act(r *Run, action string) bool {
	switch {
	case !s.allows(r, action):
		return false
	case action == "apply":
		r.Status, r.Confirmed = "apply_queued", time.Now()
	case action == "discard":
		r.end("discarded")
	case r.cancel != nil:
		r.cancel()
	default:
		r.end("canceled")
	}
	return true
}

func (s *Server) postAction(w http.ResponseWriter, r *http.Request) {
	var body struct{ Comment string }
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	switch run, action := s.find(r.PathValue("id")), r.PathValue("action"); {
	case !slices.Contains([]string{"apply", "discard", "cancel"}, action):
		// Above all force-cancel, which can lose the state of what was built.
		s.violate("forbidden action %s", r.URL)
		fail(w, http.StatusNotFound, "not found")
	case r.ContentLength > 0 && decoder.Decode(&body) != nil:
		s.violate("bad body for %s", r.URL)
		fail(w, http.StatusUnprocessableEntity, "invalid")
	case s.forgotten(run):
		fail(w, http.StatusNotFound, "not found")
	case !s.allows(run, action):
		fail(w, http.StatusConflict, "transition not allowed")
	default:
		if body.Comment != "" {
			run.Comments = append(run.Comments, body.Comment)
		}
		time.AfterFunc(s.settings.ActionLag, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.act(run, action)
		})
		w.WriteHeader(http.StatusAccepted)
	}
}
