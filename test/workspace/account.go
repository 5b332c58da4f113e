package workspace

import (
	"net/http"
	"time"
)

const tokenID = "at-LabToken00000001"

// date writes a time as the service does, and a zero one as null.
func date(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Format("2006-01-02T15:04:05.000Z"))
}

func (s *Server) getAccount(w http.ResponseWriter, _ *http.Request) {
	links := fields{"self": apiRoot + "users/user-1"}
	if !s.settings.TeamToken {
		links["auth-token"] = apiRoot + "authentication-tokens/" + tokenID
	}
	reply(w, http.StatusOK, fields{"data": fields{
		"type": "users", "id": "user-1", "links": links,
		"attributes": fields{"is-service-account": s.settings.TeamToken},
	}})
}

func (s *Server) getToken(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("id") != tokenID || s.settings.TeamToken {
		fail(w, http.StatusNotFound, "not found")
		return
	}
	reply(w, http.StatusOK, fields{"data": fields{
		"type": "authentication-tokens", "id": tokenID,
		"attributes": fields{"token": nil, "expired-at": date(s.settings.TokenExpires)},
	}})
}

func (s *Server) accepts(r *http.Request) bool {
	expired := !s.settings.TokenExpires.IsZero() && time.Now().After(s.settings.TokenExpires)
	return r.Header.Get("Authorization") == "Bearer "+s.settings.Token && !expired
}
