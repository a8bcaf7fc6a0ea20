package resource

// InstanceDetails is what EC2 says of an instance.
type InstanceDetails struct {
	ImageID, Type, SSHKeyName, ProfileARN, SubnetID string
	SecurityGroups                                  []string
	PublicIP                                        bool
	Metadata                                        MetadataOptions
}

// ProviderID returns the name by which Cluster API and the Node know the instance.
func (i Instance) ProviderID() string { return "aws:///" + i.Zone + "/" + i.ID }
