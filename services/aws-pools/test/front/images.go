package front

import (
	"cmp"
	"fmt"
	"slices"
)

// registerImage keeps what moto drops of an image.
func (c *call) registerImage() (*node, error) {
	reply, err := c.send()
	if err != nil {
		return nil, err
	}
	mappings := element("blockDeviceMapping")
	for i, device := range c.list("BlockDeviceMapping", "DeviceName") {
		mappings.add(element("item", text("deviceName", device), element("ebs").with("volumeSize", c.Form.Get(fmt.Sprintf("BlockDeviceMapping.%d.Ebs.VolumeSize", i+1)))))
	}
	c.images[reply.at("imageId").Text] = element("item", mappings, text("architecture", cmp.Or(c.Form.Get("Architecture"), "i386")),
		text("virtualizationType", cmp.Or(c.Form.Get("VirtualizationType"), "paravirtual"))).with("rootDeviceName", c.Form.Get("RootDeviceName"))
	return reply, nil
}

// lostFilters maps the filters on what moto drops to the members that they look at.
var lostFilters = map[string]string{"architecture": "architecture", "virtualization-type": "virtualizationType"}

func (c *call) describeImages() (*node, error) {
	wanted := map[string][]string{}
	for i, filter := range c.list("Filter", "Name") {
		if prefix := fmt.Sprint("Filter.", i+1); lostFilters[filter] != "" {
			wanted[lostFilters[filter]] = c.list(prefix + ".Value")
			// moto stops reading filters at a gap, so this one makes way for one that all images pass.
			c.Form.Set(prefix+".Name", "image-id")
			c.Form.Set(prefix+".Value.1", "*")
		}
	}
	reply, err := c.send()
	if err != nil {
		return nil, err
	}
	images := reply.at("imagesSet")
	images.Children = slices.DeleteFunc(images.Children, func(image *node) bool {
		for _, member := range cmp.Or(c.images[image.at("imageId").Text], &node{}).Children {
			image.put(member)
		}
		for member, values := range wanted {
			if !matchesAny(values, image.at(member).Text) {
				return true
			}
		}
		return false
	})
	return reply, nil
}
