package terraform

import "time"

// ExpiryNotice is how long before an expiry the administrator is told.
const ExpiryNotice = 14 * 24 * time.Hour

// Expiry has the dates on which the service ends something by itself. A zero one is not set, or not known.
type Expiry struct {
	Token       time.Time `json:"token,omitzero"`
	AutoDestroy time.Time `json:"auto_destroy,omitzero"` // of the whole workspace
}

// Near returns only the dates that have passed, or come within ExpiryNotice.
func (e Expiry) Near(now time.Time) (near Expiry) {
	if e.Token.Sub(now) <= ExpiryNotice {
		near.Token = e.Token
	}
	if e.AutoDestroy.Sub(now) <= ExpiryNotice {
		near.AutoDestroy = e.AutoDestroy
	}
	return near
}
