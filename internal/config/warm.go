package config

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/schedule"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/yamlfile"
)

var standingKeys = []string{"nodes", "when", "spare", "reservation", "from", "until", "except"}

const standingExample = `write each entry as - {nodes: 'gpu[1-4]', when: 'Mon-Fri 08:00-18:00', spare: 2}; ` +
	`when and spare are optional`

// readWarm leaves out a whole entry for any mistake in it: without its when or its spare,
// an order would have all its nodes up all the time.
func readWarm(e yamlfile.Entry, into *Config) error {
	into.Warm = nil
	if err := checkTotal(KeyWarm, warmHostlists(e)); err != nil {
		return badEntry(e, err)
	}
	for _, item := range e.Items() {
		order, err := readStanding(item)
		if err == nil {
			into.Warm = append(into.Warm, order)
		}
		if err := into.tolerate(KeyWarm, err); err != nil {
			return err
		}
	}
	return nil
}

func warmHostlists(e yamlfile.Entry) (lists []string) {
	for _, item := range e.Items() {
		for _, field := range item.Children() {
			if field.Key == "nodes" {
				values, _ := field.Strings() // readStanding tells of a mistake
				lists = append(lists, strings.Join(values, ","))
			}
		}
	}
	return lists
}

func readStanding(item yamlfile.Entry) (orders.Standing, error) {
	order, seen := orders.Standing{Where: item.Where}, map[string]bool{}
	for _, field := range item.Children() {
		if seen[field.Key] {
			problem := "an entry of warm has " + field.Key + " twice"
			return order, badEntry(field, advise(problem, "start each entry with a dash, and its own nodes"))
		}
		seen[field.Key] = true
		if err := setStanding(&order, field); err != nil {
			return order, err
		}
	}
	switch {
	case !order.Term.Until.IsZero() && order.Term.Until.Before(order.Term.From):
		return order, badEntry(item, advise("until is earlier than from", "correct the dates"))
	case seen["reservation"] && (seen["nodes"] || seen["when"]):
		return order, badEntry(item, advise("an entry with a reservation takes its nodes and times from Slurm",
			"remove nodes and when, or give them an entry of their own"))
	case seen["reservation"]:
	case len(order.Nodes) == 0:
		return order, badEntry(item, advise("an entry of warm has no nodes key, and no reservation", standingExample))
	case order.Spare > len(order.Nodes):
		problem := fmt.Sprintf("spare is %d, but the entry has only %s",
			order.Spare, text.Count(len(order.Nodes), "node"))
		return order, badEntry(item, advise(problem, "list all the nodes that the spares may be chosen from"))
	}
	return order, nil
}

func setStanding(s *orders.Standing, field yamlfile.Entry) error {
	values, err := field.Strings()
	if err != nil {
		return err
	}
	switch value := strings.Join(values, ","); {
	case !slices.Contains(standingKeys, field.Key):
		err = unknownField(field.Key, value)
	case value == "" && field.Key == "except": // a term with no holidays
	case value == "":
		err = advise(field.Key+" has no value", standingExample)
	case field.Key == "nodes":
		s.Nodes, err = hostlist.Expand(value)
	case field.Key == "when":
		s.When, err = schedule.Parse(value)
	case field.Key == "reservation":
		s.Reservation, err = value, checkReservation(value)
	case field.Key == "from":
		s.Term.From, err = schedule.ParseDate(value)
	case field.Key == "until":
		s.Term.Until, err = schedule.ParseDate(value)
	case field.Key == "except":
		s.Term.Except, err = readExcept(value)
	default:
		s.Spare, err = strconv.Atoi(value)
		if err != nil || s.Spare < 1 {
			err = advise("spare must be a whole number, and at least 1",
				"write it as spare: 2, or leave it out to have all the nodes up")
		}
	}
	return badEntry(field, err)
}

func checkReservation(pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil || strings.Contains(pattern, ",") {
		return advise("reservation must be one name, in which * stands for any text",
			"write it as reservation: 'class*', and give any other name an entry of its own")
	}
	return nil
}

// commaBeforeYear is the one in March 2, 2027, which does not end a date.
var commaBeforeYear = regexp.MustCompile(`(\pL\.? \d{1,2}(?:st|nd|rd|th)?), ?(\d{4})\b`)

func readExcept(list string) (all []schedule.Dates, err error) {
	for item := range strings.SplitSeq(commaBeforeYear.ReplaceAllString(list, "$1 $2"), ",") {
		dates, err := schedule.ParseDates(item)
		if err != nil {
			return nil, err
		}
		all = append(all, dates)
	}
	return all, nil
}

func unknownField(key, value string) error {
	meant, misspelt := text.Closest(key, standingKeys)
	switch {
	case !showable(key):
		return advise("an entry of warm has an unknown key", standingExample)
	case misspelt:
		return advise("warm has the unknown key "+key, "did you mean "+meant+"?")
	case value == "":
		problem := fmt.Sprintf("%q stands alone; inside {...}, a value with a comma needs quotes", key)
		return advise(problem, standingExample)
	}
	return advise("warm has the unknown key "+key, standingExample)
}

// strayField refuses a key of the last standing order that has lost its indentation.
func strayField(before []yamlfile.Entry, e yamlfile.Entry) error {
	followsWarm := len(before) > 0 && Key(before[len(before)-1].Key) == KeyWarm
	if !followsWarm || !slices.Contains(standingKeys, e.Key) {
		return nil
	}
	return fault.New(fault.Settings, "%s: %s is outside the entries of warm", e.Where, e.Key).
		WithNext("indent it as far as the other keys of its entry")
}

// badEntry gives an error, if there is one, its place in the file.
func badEntry(e yamlfile.Entry, err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Settings, "%s: %v", e.Where, err).WithNext("%s", fault.Of(err).Next)
}
