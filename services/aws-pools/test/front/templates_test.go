package front

import (
	"encoding/base64"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"
)

type data = types.RequestLaunchTemplateData

func (b bench) template(name string, d data) *string {
	return must(b.compute.CreateLaunchTemplate(b.ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: &d})).LaunchTemplate.LaunchTemplateId
}

func (b bench) version(template *string, token string, d data) error {
	return errorOf(b.compute.CreateLaunchTemplateVersion(b.ctx,
		&ec2.CreateLaunchTemplateVersionInput{LaunchTemplateId: template, ClientToken: &token, SourceVersion: new("1"), LaunchTemplateData: &d}))
}

func userData(size int) *string { return new(base64.StdEncoding.EncodeToString(make([]byte, size))) }

func templateVersions(b bench) {
	id := b.template("versions", data{ImageId: new(image), UserData: userData(1)})
	b.Expect(b.version(id, "a", data{UserData: userData(2)})).To(Succeed())
	b.Expect(b.version(id, "a", data{UserData: userData(2)})).To(Succeed())
	b.Expect(b.version(id, "a", data{UserData: userData(3)})).To(beRefused("IdempotentParameterMismatch"))
	b.Expect(b.version(id, "b", data{UserData: userData(maxUserData + 1)})).To(beRefused("InvalidUserData.Malformed"))
	b.Expect(b.version(id, "c", data{UserData: userData(maxUserData)})).To(Succeed())

	deleted := must(b.compute.DeleteLaunchTemplateVersions(b.ctx, &ec2.DeleteLaunchTemplateVersionsInput{LaunchTemplateId: id, Versions: []string{"1", "2", "9"}}))
	b.Expect(deleted.SuccessfullyDeletedLaunchTemplateVersions).To(HaveExactElements(HaveField("VersionNumber", new(int64(2)))))
	b.Expect(deleted.UnsuccessfullyDeletedLaunchTemplateVersions).To(HaveLen(2))
	b.Expect(must(b.compute.DescribeLaunchTemplateVersions(b.ctx, &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: id, MaxVersion: new("$Latest")})).LaunchTemplateVersions).To(HaveExactElements(
		And(HaveField("DefaultVersion", new(true)), HaveField("LaunchTemplateData.UserData", userData(1))),
		And(HaveField("VersionNumber", new(int64(3))), HaveField("LaunchTemplateData.ImageId", new(image)), HaveField("LaunchTemplateData.UserData", userData(maxUserData)))))
}

func templateLimits(b bench) {
	var id *string
	for i := range 3 {
		id = b.template(fmt.Sprint("paged-", i), data{ImageId: new(image)})
	}
	in := &ec2.DescribeLaunchTemplatesInput{MaxResults: new(int32(2)), Filters: []types.Filter{{Name: new("launch-template-name"), Values: []string{"paged-*", "absent"}}}}
	first := must(b.compute.DescribeLaunchTemplates(b.ctx, in))
	b.Expect(first.LaunchTemplates).To(HaveLen(2))
	in.NextToken = first.NextToken
	must(b.compute.CreateTags(b.ctx, &ec2.CreateTagsInput{Resources: []string{*id}, Tags: []types.Tag{{Key: new("late"), Value: new("1")}}}))
	b.Expect(must(b.compute.DescribeLaunchTemplates(b.ctx, in))).To(And(HaveField("NextToken", BeNil()), HaveField("LaunchTemplates", HaveExactElements(HaveField("Tags", HaveLen(1))))))

	var tags []types.Tag
	for i := range maxTags {
		tags = append(tags, types.Tag{Key: new(fmt.Sprint(i)), Value: new("v")})
	}
	b.Expect(errorOf(b.compute.CreateTags(b.ctx, &ec2.CreateTagsInput{Resources: []string{*id}, Tags: tags}))).To(beRefused("TagLimitExceeded"))
	b.Expect(errorOf(b.compute.DescribeLaunchTemplates(b.ctx, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{"paged-0", "absent"}}))).
		To(beRefused("InvalidLaunchTemplateName.NotFoundException"))
	for name, code := range map[string]string{"ab": "InvalidLaunchTemplateName.MalformedException", "paged-0": "InvalidLaunchTemplateName.AlreadyExistsException"} {
		b.Expect(errorOf(b.compute.CreateLaunchTemplate(b.ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: &data{ImageId: new(image)}}))).To(beRefused(code))
	}
}

func registeredImages(b bench) {
	must(b.compute.RegisterImage(b.ctx, &ec2.RegisterImageInput{
		Name: new("own"), Architecture: "arm64", VirtualizationType: new("hvm"),
		BlockDeviceMappings: []types.BlockDeviceMapping{{DeviceName: new("/dev/xvda"), Ebs: &types.EbsBlockDevice{VolumeSize: new(int32(40))}}},
	}))
	find := func(architecture string) []types.Image {
		return must(b.compute.DescribeImages(b.ctx, &ec2.DescribeImagesInput{Filters: []types.Filter{
			{Name: new("architecture"), Values: []string{architecture}}, {Name: new("name"), Values: []string{"own"}}, {Name: new("virtualization-type"), Values: []string{"hvm"}},
		}})).Images
	}
	b.Expect(find("x86_64")).To(BeEmpty())
	b.Expect(find("arm64")).To(HaveExactElements(HaveField("BlockDeviceMappings", HaveExactElements(HaveField("Ebs.VolumeSize", new(int32(40)))))))
}
