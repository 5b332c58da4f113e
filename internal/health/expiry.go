package health

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// ExpiryCauses returns what is wrong with each of the dates. It is nil for one that is far away, or not known.
func ExpiryCauses(expiry terraform.Expiry, now time.Time) (token, autoDestroy *fault.Cause) {
	near := expiry.Near(now)
	if at := near.Token; !at.IsZero() {
		words := "the token expires on " + ExpiryDate(at) + ", and scaling stops then"
		if at.Before(now) {
			words = "the token expired on " + ExpiryDate(at)
		}
		token = plain(words).WithNext("make a new token, put it where the old one is, and run slurm-tfe doctor")
	}
	if at := near.AutoDestroy; !at.IsZero() {
		autoDestroy = plain("auto-destroy is set to destroy the whole cluster, with its volumes, on " + ExpiryDate(at)).
			WithNext("to keep the cluster, move or remove auto-destroy in the settings of the workspace or its project")
	}
	return token, autoDestroy
}

// ExpiryDate writes a date in the same way on every day and every machine.
func ExpiryDate(at time.Time) string { return at.UTC().Format("2006-01-02 at 15:04 UTC") }

func (c *check) expiring() (found []Problem) {
	add := func(cause *fault.Cause, topic Topic, title string) {
		if cause != nil {
			p := ofCluster(Expiring, cause)
			p.title, p.filing.topic = title, Topic(Expiring)+"/"+topic
			found = append(found, p)
		}
	}
	token, autoDestroy := ExpiryCauses(c.Expiry, c.Now)
	add(token, "token", "the token is about to expire")
	add(autoDestroy, "auto_destroy", "the cluster is about to be destroyed")
	return found
}
