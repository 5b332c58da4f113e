package cluster

import (
	"slices"
	"time"
)

// JobRecord is a job with what only an explanation needs. It may have ended: Slurm
// remembers such a job for MinJobAge.
type JobRecord struct {
	Job
	User     string    // its owner's name
	Restarts int       // how often it was requeued
	Eligible time.Time // it cannot start earlier
	Start    time.Time // of a pending job, the scheduler's estimate, if it has one
	End      time.Time
	Comment  string // our part of its AdminComment

	Needs        Needs    // known until it starts
	Reservations []string // of which it asks for one
}

func (j JobRecord) inside(r Reservation) bool { return slices.Contains(j.Reservations, r.Name) }
