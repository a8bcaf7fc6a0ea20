package cloud

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Endpoints holds the value of --service-endpoints, by service.
type Endpoints map[string]Endpoint

// Endpoint replaces a service's address, for pools in any region.
type Endpoint struct {
	URL string
	// SigningRegion is the region in which requests to it are signed.
	SigningRegion string
}

var services = []string{"autoscaling", "ec2", "eks", "iam", "s3", "ssm", "sts"}

// ParseEndpoints reads "REGION:service=URL,service=URL;REGION2:…". As in Cluster API
// Provider AWS, the last entry for a service wins.
func ParseEndpoints(text string) (Endpoints, error) {
	endpoints := Endpoints{}
	if text == "" {
		return endpoints, nil
	}
	for group := range strings.SplitSeq(text, ";") {
		region, entries, ok := strings.Cut(group, ":")
		if !ok || region == "" || strings.Contains(region, "=") {
			return nil, fmt.Errorf("%q names no region; write REGION:service=URL", group)
		}
		var seen []string
		for entry := range strings.SplitSeq(entries, ",") {
			service, address, _ := strings.Cut(entry, "=")
			if !slices.Contains(services, service) {
				return nil, fmt.Errorf("service %q is unknown; use one of %s", service, strings.Join(services, ", "))
			}
			if slices.Contains(seen, service) {
				return nil, fmt.Errorf("%s is given twice for %s; keep one", service, region)
			}
			if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
				return nil, fmt.Errorf("%s has the address %q; use an http or https URL", service, address)
			}
			seen = append(seen, service)
			endpoints[service] = Endpoint{URL: address, SigningRegion: region}
		}
	}
	return endpoints, nil
}

// apply overrides a client's options, which otherwise follow AWS_ENDPOINT_URL.
func (e Endpoints) apply(service string, base **string, region *string) {
	if endpoint, ok := e[service]; ok {
		*base, *region = &endpoint.URL, endpoint.SigningRegion
	}
}
