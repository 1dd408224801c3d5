"""AWS Signature Version 4, by botocore."""

import os

from assaykit.core.errors import AssayError, Unusable, missing_extra


class Signer:
    def __init__(self, region: str) -> None:
        try:
            import botocore.auth
            import botocore.awsrequest
            import botocore.exceptions
            import botocore.session
        except ImportError:
            raise missing_extra("Bedrock, unless AWS_BEARER_TOKEN_BEDROCK is set,", "bedrock") from None
        self._botocore = botocore
        self._region = region
        try:
            chain = botocore.session.get_session().get_component("credential_provider")
            # The instance metadata service is an endpoint too, so it is asked only when that is configured.
            if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
                chain.remove("iam-role")
            self._credentials = chain.load_credentials()
        except botocore.exceptions.BotoCoreError as error:
            raise AssayError(f"cannot load AWS credentials: {error}; check AWS_PROFILE and ~/.aws") from None
        if self._credentials is None:
            raise AssayError(
                "Bedrock needs credentials: set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY. For an EC2 instance's role, set AWS_EC2_METADATA_DISABLED=false"
            )

    def headers(self, url: str, body: bytes) -> dict[str, str]:
        library = self._botocore
        try:
            credentials = self._credentials.get_frozen_credentials()
        except (library.exceptions.BotoCoreError, library.exceptions.ClientError) as error:
            raise Unusable(f"cannot refresh AWS credentials: {error}; log in to AWS again", 401) from None
        request = library.awsrequest.AWSRequest("POST", url, {"Content-Type": "application/json"}, body)
        library.auth.SigV4Auth(credentials, "bedrock", self._region).add_auth(request)
        return dict(request.headers)
