package plan

// The reasons that Ready gives.
const (
	ReasonDatasetReady = "DatasetReady"
	ReasonRuntimeReady = "RuntimeReady"

	ReasonNoRuntime          = "NoRuntime"
	ReasonNoDataset          = "NoDataset"
	ReasonProfileNotFound    = "ProfileNotFound"
	ReasonSecretNotFound     = "SecretNotFound"
	ReasonInvalidMount       = "InvalidMount"
	ReasonInvalidRuntime     = "InvalidRuntime"
	ReasonClaimConflict      = "ClaimConflict"
	ReasonClaimNotBound      = "ClaimNotBound"
	ReasonSourceNotReady     = "SourceNotReady"
	ReasonEngineNotSupported = "EngineNotSupported"
	ReasonNotSupported       = "NotSupported"
	ReasonInUse              = "InUse"
	ReasonUploading          = "Uploading"
	ReasonDeleting           = "Deleting"
	ReasonFusesNotReady      = "FusesNotReady"
	ReasonWorkersNotReady    = "WorkersNotReady"
)
