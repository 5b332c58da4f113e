package tfe

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

const day = 24 * time.Hour

func (s site) refresh(at time.Time) (requests int) {
	return s.cost(func() { s.ok(s.RefreshDates(s.t.Context(), at)) })
}

func TestTheDatesAreAskedForDailyAndMoreOftenWhileOneIsNear(t *testing.T) {
	s, now := newSite(t, workspace.Options{}), time.Now().UTC().Truncate(time.Second)
	want := terraform.Expiry{Token: now.Add(100 * day), AutoDestroy: now.Add(15 * day)}
	s.ws.Edit(func(s *workspace.Settings) { s.TokenExpires, s.AutoDestroy = want.Token, want.AutoDestroy })
	wantEqual(t, s.refresh(now), 3)
	wantEqual(t, s.Memory.Expiry(s.opts), want)
	wantEqual(t, s.refresh(now.Add(day-time.Minute)), 0)
	wantEqual(t, s.refresh(now.Add(day)), 3)

	s.ws.Edit(func(s *workspace.Settings) { s.AutoDestroy = time.Time{} })
	wantEqual(t, s.refresh(now.Add(day+time.Minute)), 0)
	wantEqual(t, s.refresh(now.Add(day+doubtfulDatesLast)), 3)
	wantEqual(t, s.Memory.Expiry(s.opts), terraform.Expiry{Token: want.Token})
}

func TestTheDateOfAReplacedTokenIsDroppedAtOnce(t *testing.T) {
	s, now := newSite(t, workspace.Options{}), time.Now()
	s.ws.Edit(func(s *workspace.Settings) { s.TokenExpires = now.Add(100 * day) })
	s.refresh(now)
	wantEqual(t, s.Memory.Expiry(Options{Token: "another"}), terraform.Expiry{})
	s.Memory.Dates.TokenMark = markOf("an older one")
	wantEqual(t, s.refresh(now), 3)
}

func TestAFailureKeepsTheDatesAndIsSoonTriedAgain(t *testing.T) {
	s, now := newSite(t, workspace.Options{}), time.Now().UTC().Truncate(time.Second)
	s.ws.Edit(func(s *workspace.Settings) { s.TokenExpires = now.Add(100 * day) })
	s.refresh(now)
	s.ws.Inject(workspace.Fault{Status: http.StatusOK, Body: "<html>", Times: 1})
	wantError(t, s.RefreshDates(t.Context(), now.Add(day)), fault.Outage, "did not answer")
	wantEqual(t, s.Memory.Expiry(s.opts).Token, now.Add(100*day))
	wantEqual(t, s.refresh(now.Add(day+time.Minute)), 0)
	wantEqual(t, s.refresh(now.Add(day+doubtfulDatesLast)), 3)
}

func TestWhereTheTokensDateIsHiddenAutoDestroyIsStillLearnt(t *testing.T) {
	for name, hide := range map[string]func(*site){
		"team":    func(s *site) { s.ws.Edit(func(s *workspace.Settings) { s.TeamToken = true }) },
		"refused": func(s *site) { s.ws.Inject(workspace.Fault{Match: "-tokens/", Status: http.StatusNotFound}) },
		"proxy":   func(s *site) { s.Client = connect(s.t, Options{BaseURL: s.ws.ProxyURL(), Strict: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			s, at := newSite(t, workspace.Options{}), time.Now().UTC().Truncate(time.Second).Add(day)
			s.ws.Edit(func(s *workspace.Settings) { s.TokenExpires, s.AutoDestroy = at, at })
			hide(&s)
			if _, err := s.TokenExpiry(t.Context()); !errors.Is(err, ErrExpiryHidden) {
				t.Errorf("got %v", err)
			}
			s.refresh(time.Now())
			wantEqual(t, s.Memory.Expiry(s.opts), terraform.Expiry{AutoDestroy: at})
		})
	}
}
