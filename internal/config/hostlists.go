package config

import (
	"fmt"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// checkTotal refuses a setting whose hostlists are too long together. Call it before any of them is expanded.
func checkTotal(key Key, lists []string) error {
	if total, _ := hostlist.Count(lists...); total <= hostlist.MaxHosts { // a bad one is told at its own place
		return nil
	}
	return advise(fmt.Sprintf("%s names more than %d nodes in all, so none of it is used", key, hostlist.MaxHosts),
		"check the ranges in its hostlists; a node counts each time that it is named")
}
