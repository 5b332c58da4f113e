package slurm

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
)

// needsFields ends with the constraint, which can hold a bar. For a pending job, tres-alloc is what it asks for.
const needsFields = "MinCpus:|,NumCPUs:|,MinMemory:|,tres-alloc:|," +
	"tres-per-node:|,tres-per-socket:|,tres-per-task:|,tres-per-job:|,Feature:"

// parseNeeds returns the least that each node of the job must have. squeue does not tell --nodes=1 from
// no limit, so a job's tasks and its --gpus are taken to spread over any number of nodes.
func parseNeeds(fields string, nodeCount int) cluster.Needs {
	f := split(fields, 9)
	cpus, allCPUs := number(f[0]), max(number(f[1]), 1)
	memory, allMemory := megabytes(f[2]), megabytes(tresOf("mem", f[3]))
	if memory > 0 { // it does not say whether it is for a node or for a CPU, but the job's total does
		memory = max(memory, allMemory*min(cpus, allCPUs/max(nodeCount, 1))/allCPUs)
	}
	gres := slices.Concat(items(f[4]), items(f[5]), items(f[6]))
	gres = slices.DeleteFunc(gres, func(item string) bool { return strings.HasPrefix(item, "cpu=") })
	return cluster.Needs{
		CPUs: cpus, MemoryMB: memory, Constraint: cluster.Constraint(given(f[8])),
		Gres: cluster.Gres(strings.Join(gres, ",")), SpreadGres: cluster.Gres(given(f[7])),
	}
}

// tresOf returns one value of a list such as cpu=6,mem=1.50G,node=1.
func tresOf(resource, list string) string {
	_, rest, _ := strings.Cut(","+list, ","+resource+"=")
	value, _, _ := strings.Cut(rest, ",")
	return value
}

func number(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}

// megabytes reads a size such as 1500M or 1.50G.
func megabytes(size string) int {
	digits := strings.TrimRight(size, "MGTP")
	value, _ := strconv.ParseFloat(digits, 64)
	unit := max(strings.Index("MGTP", size[len(digits):]), 0)
	return int(value * float64(int(1)<<(10*unit)))
}
