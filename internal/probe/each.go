package probe

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"sync"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// Each tries the first nodes, up to the limit, all at once, and returns what it has found of each.
func Each[T any](ctx context.Context, client *slurm.Client, nodes hostlist.Set, limit int,
	try func(hostlist.Name, slurm.Endpoint) T) (map[hostlist.Name]T, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	endpoints, err := client.Endpoints(ctx, hostlist.Of(nodes.Sorted()[:min(len(nodes), limit)]...))
	found := map[hostlist.Name]T{}
	var mu sync.Mutex
	var tries sync.WaitGroup
	for name, e := range endpoints {
		tries.Go(func() {
			result := try(name, e)
			mu.Lock()
			defer mu.Unlock()
			found[name] = result
		})
	}
	tries.Wait()
	return found, err
}

// Silent returns those of the first nodes, up to the limit, that do not answer.
func Silent(ctx context.Context, client *slurm.Client, nodes hostlist.Set, limit int,
	answers func(slurm.Endpoint) bool) (hostlist.Set, error) {
	answered, err := Each(ctx, client, nodes, limit, func(_ hostlist.Name, e slurm.Endpoint) bool { return answers(e) })
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	return hostlist.Keys(answered).Filter(func(name hostlist.Name) bool { return !answered[name] }), nil
}

// Address returns a host and a port as one address.
func Address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
