package cloud

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"quintet.dev/services/aws-pools/internal/resource"
)

const (
	templateIDNotFound   = "InvalidLaunchTemplateId.NotFound"
	templateNameNotFound = "InvalidLaunchTemplateName.NotFound"
)

// Template returns the launch template of that name, or nil.
func (s *Session) Template(ctx context.Context, name string) (*resource.Template, error) {
	found, err := s.describeTemplate(ctx, name)
	if err != nil || found == nil {
		return nil, err
	}
	template := &resource.Template{
		ID: aws.ToString(found.LaunchTemplateId), Tags: fromEC2Tags(found.Tags), DefaultVersion: aws.ToInt64(found.DefaultVersionNumber),
	}

	in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: found.LaunchTemplateId, MaxResults: aws.Int32(200)}
	for more := true; more; more = aws.ToString(in.NextToken) != "" {
		page, err := call(ctx, s.ec2.DescribeLaunchTemplateVersions, in)
		if err != nil {
			return nil, lagging(err, templateIDNotFound)
		}
		for _, v := range page.LaunchTemplateVersions {
			template.Versions = append(template.Versions, fromVersion(v))
		}
		in.NextToken = page.NextToken
	}
	slices.SortFunc(template.Versions, func(a, b resource.Version) int { return cmp.Compare(a.Number, b.Number) })
	if len(template.Versions) == 0 || template.Latest().Number < aws.ToInt64(found.LatestVersionNumber) {
		return nil, ErrLagging
	}
	return template, nil
}

// Content is a template version to make.
type Content struct {
	Data        resource.TemplateData
	UserData    []byte
	Description string
}

// CreateTemplate makes a template and returns its ID. Its name makes a repeat harmless.
func (s *Session) CreateTemplate(ctx context.Context, name string, tags map[string]string, content Content) (string, error) {
	out, err := call(ctx, s.ec2.CreateLaunchTemplate, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name, VersionDescription: &content.Description, LaunchTemplateData: toRequest(content),
		TagSpecifications: []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeLaunchTemplate, Tags: toEC2Tags(tags)}},
	})
	if err != nil {
		return "", lagging(err, "InvalidLaunchTemplateName.AlreadyExists")
	}
	return aws.ToString(out.LaunchTemplate.LaunchTemplateId), nil
}

// CreateVersion adds a version, unless one was made with that token.
func (s *Session) CreateVersion(ctx context.Context, id, token string, content Content) error {
	_, err := call(ctx, s.ec2.CreateLaunchTemplateVersion, &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId: &id, ClientToken: &token, VersionDescription: &content.Description, LaunchTemplateData: toRequest(content),
	})
	// A retry has another presigned URL, so this says that the first try took effect.
	return lagging(err, "IdempotentParameterMismatch")
}

// DeleteVersions deletes versions that may be gone already.
func (s *Session) DeleteVersions(ctx context.Context, id string, numbers []int64) error {
	in := &ec2.DeleteLaunchTemplateVersionsInput{LaunchTemplateId: &id}
	for _, n := range numbers {
		in.Versions = append(in.Versions, strconv.FormatInt(n, 10))
	}
	out, err := call(ctx, s.ec2.DeleteLaunchTemplateVersions, in)
	if err != nil {
		return err
	}
	for _, failed := range out.UnsuccessfullyDeletedLaunchTemplateVersions {
		if e := failed.ResponseError; e != nil && e.Code != ec2types.LaunchTemplateErrorCodeLaunchTemplateVersionDoesNotExist {
			return &Error{
				Operation: "DeleteLaunchTemplateVersions", Code: string(e.Code),
				Message: fmt.Sprintf("version %d: %s", aws.ToInt64(failed.VersionNumber), aws.ToString(e.Message)),
			}
		}
	}
	return nil
}

// TagTemplate changes a template's own tags.
func (s *Session) TagTemplate(ctx context.Context, id string, change resource.TagChange) error {
	if len(change.Set) > 0 {
		if _, err := call(ctx, s.ec2.CreateTags, &ec2.CreateTagsInput{Resources: []string{id}, Tags: toEC2Tags(change.Set)}); err != nil {
			return err
		}
	}
	// With no tags named, DeleteTags would delete them all.
	if len(change.Remove) == 0 {
		return nil
	}
	in := &ec2.DeleteTagsInput{Resources: []string{id}}
	for _, key := range change.Remove {
		in.Tags = append(in.Tags, ec2types.Tag{Key: &key})
	}
	_, err := call(ctx, s.ec2.DeleteTags, in)
	return err
}

// DeleteTemplate deletes a template that may be gone already.
func (s *Session) DeleteTemplate(ctx context.Context, id string) error {
	_, err := call(ctx, s.ec2.DeleteLaunchTemplate, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: &id})
	return ignore(err, templateIDNotFound, templateNameNotFound)
}

func toEC2Tags(tags map[string]string) []ec2types.Tag {
	var out []ec2types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		out = append(out, ec2types.Tag{Key: &key, Value: aws.String(tags[key])})
	}
	return out
}

func fromEC2Tags(tags []ec2types.Tag) map[string]string {
	out := map[string]string{}
	for _, tag := range tags {
		out[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return out
}
