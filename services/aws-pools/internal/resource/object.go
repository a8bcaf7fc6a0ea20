package resource

import "time"

// Object is an object in S3.
type Object struct {
	Bucket, Key string
	// Written is zero for an object that is only wanted.
	Written time.Time
}
