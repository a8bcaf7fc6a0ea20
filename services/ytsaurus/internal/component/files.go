package component

import (
	"fmt"
	"maps"
	"slices"

	"quintet.dev/services/ytsaurus/internal/override"
)

func (c Component) configFile() string { return "ytserver-" + c.Kind.Name + ".yson" }

// ConfigMaps returns a server's ConfigMaps. The first is the one whose hash its pods carry.
func (c Component) ConfigMaps() []Files {
	main := Files{Name: ConfigMapName(c.Group)}
	if d := c.Server.Deployment; d != nil {
		main.Files = d.Files
	} else {
		main.Files = []File{{Name: c.configFile(), YSON: c.Server.Config}}
		for _, name := range slices.Sorted(maps.Keys(c.Server.Files)) {
			main.Files = append(main.Files, File{Name: name, YSON: c.Server.Files[name]})
		}
	}
	return append([]Files{main}, c.Server.ConfigMaps...)
}

// Data returns the ConfigMap's content, with the data of the cluster's configOverrides laid over it.
func (f Files) Data(overrides map[string]string) (map[string]string, error) {
	data := map[string]string{}
	for _, file := range f.Files {
		text, err := override.Apply(overrides, f.Name, file.Name, file.YSON)
		if err != nil {
			return nil, err
		}
		if file.Convert != nil {
			if text, err = file.Convert(text); err != nil {
				return nil, fmt.Errorf("writing %s of ConfigMap %s: %w", file.Name, f.Name, err)
			}
		}
		data[file.Name] = text
	}
	return data, nil
}
