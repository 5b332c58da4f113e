package slurm

import (
	"context"
	"regexp"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Reservations returns all reservations.
func (c *Client) Reservations(ctx context.Context) ([]cluster.Reservation, error) {
	out, err := c.run(ctx, "scontrol", "--oneliner", "show", "reservation")
	return parseReservations(out), err
}

// shownReservation parts the name, which can hold what looks like a key, from the fields.
var shownReservation = regexp.MustCompile(`(?m)^ReservationName=(.+?)( StartTime=\S+ EndTime=.*)`)

func parseReservations(out string) []cluster.Reservation {
	var all []cluster.Reservation
	for _, m := range shownReservation.FindAllStringSubmatch(out, -1) {
		name, line := text.Printable(m[1]), m[2]
		flags := items(field(line, "Flags"))
		all = append(all, cluster.Reservation{
			Name: name, Nodes: names(field(line, "Nodes")), CPUs: number(tresOf("cpu", field(line, "TRES"))),
			Start: parseTime(field(line, "StartTime")), End: parseTime(field(line, "EndTime")),
			Active: field(line, "State") == "ACTIVE", Maintenance: slices.Contains(flags, "MAINT"),
			Magnetic: slices.Contains(flags, "MAGNETIC"), Repeats: repeatAmong(flags),
			Flexible: slices.Contains(flags, "FLEX") || slices.Contains(flags, "ANY_NODES"),
			Users:    items(field(line, "Users")), Accounts: items(field(line, "Accounts")),
		})
	}
	return all
}

func repeatAmong(flags []string) cluster.Repeat {
	for _, repeat := range cluster.Repeats {
		if slices.Contains(flags, string(repeat)) {
			return repeat
		}
	}
	return ""
}
