package config

import (
	"slices"

	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

const secondariesKey = "secondary_masters"

// Names reports whether a master's written config lists a secondary cell.
func Names(master string, cell layout.Cell) bool {
	return slices.ContainsFunc(listedCells(master), func(entry yson.Value) bool { return isCell(entry, cell) })
}

// PeerCount returns how many masters a master's written config gives the cell with that id.
func PeerCount(master, id string) int32 {
	primary, _ := parsed(master).Get("primary_master")
	for _, entry := range append(listedCells(master), primary) {
		fields, _ := entry.(yson.Map)
		if found, _ := yson.Field[yson.String](fields, "cell_id"); string(found) == id {
			addresses, _ := yson.Field[yson.List](fields, "addresses")
			return int32(len(addresses))
		}
	}
	return 0
}

func listedCells(master string) yson.List {
	list, _ := yson.Field[yson.List](parsed(master), secondariesKey)
	return list
}

func isCell(entry yson.Value, cell layout.Cell) bool {
	fields, _ := entry.(yson.Map)
	id, _ := yson.Field[yson.String](fields, "cell_id")
	return string(id) == cell.ID()
}

// parsed returns nil for a file that is no YSON map.
func parsed(text string) yson.Map {
	value, _ := yson.Parse(text)
	m, _ := value.(yson.Map)
	return m
}

// Reaches reports whether a written client config lists a secondary cell.
func Reaches(client string, cell layout.Cell) bool {
	driver, _ := yson.Field[yson.Map](parsed(client), "driver")
	list, _ := yson.Field[yson.List](driver, secondariesKey)
	return slices.ContainsFunc(list, func(entry yson.Value) bool { return isCell(entry, cell) })
}

// WithRegistered returns a master's client config with every registered cell of its own config.
// Just after a cell has registered, the running masters' client config still lacks it, and a
// snapshot that is asked for with that would leave the cell out.
func WithRegistered(c layout.Cluster, client, master string) string {
	whole := parsed(client)
	driver, ok := yson.Field[yson.Map](whole, "driver")
	cells := slices.DeleteFunc(listedCells(master), func(entry yson.Value) bool {
		return slices.ContainsFunc(c.Secondaries(), func(cell layout.Cell) bool { return cell.Unregistered() && isCell(entry, cell) })
	})
	if known, _ := yson.Field[yson.List](driver, secondariesKey); !ok || len(known) >= len(cells) {
		return client
	}
	return yson.Marshal(whole.With("driver", driver.With(secondariesKey, cells)))
}

// WithMasters returns a written config with the masters' addresses of another, and all else as it was.
func WithMasters(text, other string) string {
	have, want := parsed(text), parsed(other)
	switch merged := withMasters(have, want); {
	case have == nil || want == nil || yson.Equal(merged, have):
		return text
	case yson.Equal(merged, want):
		return other
	default:
		return yson.Marshal(merged)
	}
}

func withMasters(have, want yson.Map) yson.Map {
	// With no caches, master_cache lists the primary's masters. Otherwise it is not theirs to change.
	addresses := func(m yson.Map, key string) yson.Value {
		part, _ := yson.Field[yson.Map](m, key)
		list, _ := yson.Field[yson.List](part, "addresses")
		return list
	}
	keys := []string{"primary_master", secondariesKey, "timestamp_provider"}
	if yson.Equal(addresses(have, "master_cache"), addresses(have, "primary_master")) && yson.Equal(addresses(want, "master_cache"), addresses(want, "primary_master")) {
		keys = append(keys, "master_cache")
	}
	for _, entry := range want {
		inner, nested := yson.Field[yson.Map](have, entry.Key)
		wanted, _ := entry.Value.(yson.Map)
		if slices.Contains(keys, entry.Key) {
			have = have.With(entry.Key, entry.Value)
		} else if nested && wanted != nil {
			have = have.With(entry.Key, withMasters(inner, wanted))
		}
	}
	return have
}
