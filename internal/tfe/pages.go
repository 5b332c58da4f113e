package tfe

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
)

const (
	pageSize = 100 // the most that the service gives
	maxPages = 1000
)

// getPage goes by number, because the links in a reply lead past the proxy.
func getPage[T any](ctx context.Context, c *Client, path string, page, size int) (document[[]T], error) {
	query := url.Values{"page[number]": {fmt.Sprint(page)}, "page[size]": {fmt.Sprint(size)}}
	return get[[]T](ctx, c, path+"?"+query.Encode())
}

// A row is an item of a list, with its id.
type row[T any] struct {
	id   string
	item T
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *row[T]) UnmarshalJSON(data []byte) error {
	var ref reference
	if err := json.Unmarshal(data, &ref); err != nil {
		return err
	}
	r.id = ref.ID
	return json.Unmarshal(data, &r.item)
}

// eachPage visits every item of a list, once. With an error, it has visited only some.
//
// The service sorts by keys that are not unique, so at the end of a page it can repeat one row in place of
// another. The list is then read again, with pages that end elsewhere.
func eachPage[T any](ctx context.Context, c *Client, path string, visit func(T)) error {
	var items []T
	var whole bool
	var err error
	for _, size := range []int{pageSize, pageSize - 3, pageSize - 11} {
		items, whole, err = readPages[T](ctx, c, path, size)
		if whole || err != nil {
			break
		}
	}
	for _, item := range items {
		visit(item)
	}
	if err == nil && !whole {
		return c.outage("a list has fewer items than its total, each time that it is read")
	}
	return err
}

// readPages returns the distinct items of a list, and whether they are as many as its total.
func readPages[T any](ctx context.Context, c *Client, path string, size int) (items []T, whole bool, _ error) {
	seen, total := map[string]bool{}, 0
	for page := 1; page <= maxPages; page++ {
		doc, err := getPage[row[T]](ctx, c, path, page, size)
		if err != nil {
			return items, false, err
		}
		for _, r := range *doc.Data {
			if r.id == "" || !seen[r.id] {
				seen[r.id], items = true, append(items, r.item)
			}
		}
		pagination := doc.Meta.Pagination
		if page == 1 {
			total = pagination.TotalCount
		}
		if pagination.TotalCount != total { // an item may have slipped between pages
			return items, false, c.outage("a list changed while it was being read")
		}
		if pagination.NextPage == 0 {
			return items, len(items) >= total, nil
		}
	}
	return items, false, c.outage("a list has more than %d items", maxPages*size)
}
