package cloud

import (
	"bytes"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"quintet.dev/services/aws-pools/internal/resource"
)

const noSuchBucket = "NoSuchBucket"

// Objects returns the objects whose keys have a prefix. A bucket that is gone has none.
func (s *Session) Objects(ctx context.Context, bucket, prefix string) ([]resource.Object, error) {
	return watched(ctx, s, "objects "+bucket+"/"+prefix, func(ctx context.Context) (objects []resource.Object, err error) {
		in := &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix}
		for more := true; more; more = aws.ToString(in.ContinuationToken) != "" {
			page, err := call(ctx, s.s3.ListObjectsV2, in)
			if err != nil {
				return nil, ignore(err, noSuchBucket)
			}
			for _, object := range page.Contents {
				objects = append(objects, resource.Object{Bucket: bucket, Key: aws.ToString(object.Key), Written: aws.ToTime(object.LastModified)})
			}
			in.ContinuationToken = page.NextContinuationToken
		}
		return objects, nil
	})
}

// PutObject writes an object, encrypted with the bucket's KMS key.
func (s *Session) PutObject(ctx context.Context, bucket, key string, data []byte) error {
	_, err := call(ctx, s.s3.PutObject, &s3.PutObjectInput{
		Bucket: &bucket, Key: &key, Body: bytes.NewReader(data), ServerSideEncryption: s3types.ServerSideEncryptionAwsKms,
	})
	return err
}

// DeleteObjects deletes objects that may be gone already.
func (s *Session) DeleteObjects(ctx context.Context, objects []resource.Object) error {
	for _, object := range objects {
		if _, err := call(ctx, s.s3.DeleteObject, &s3.DeleteObjectInput{Bucket: &object.Bucket, Key: &object.Key}); ignore(err, noSuchBucket, "NoSuchKey") != nil {
			return err
		}
	}
	return nil
}

// Presign returns a URL with which anyone can read an object. S3 honours it only while the
// credentials that signed it last, so its life is cut to theirs: it is then renewed in time.
func (s *Session) Presign(ctx context.Context, bucket, key string, life time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	provider := s.s3.credentials
	credentials, err := provider.Retrieve(ctx)
	if cache, ok := provider.(*aws.CredentialsCache); ok && err == nil && credentials.CanExpire && time.Until(credentials.Expires) < life {
		cache.Invalidate()
		credentials, err = provider.Retrieve(ctx)
	}
	if err != nil {
		return "", stable(err)
	}
	if credentials.CanExpire {
		life = min(life, max(time.Until(credentials.Expires), time.Minute))
	}
	signed, err := s.s3.PresignGetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key}, s3.WithPresignExpires(life))
	if err != nil {
		return "", stable(err)
	}
	return signed.URL, nil
}
