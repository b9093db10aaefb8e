import { GoogleAuth } from "google-auth-library";
import { httpFetch } from "../../src/util/http.ts";
import { credentialsError } from "../wire/errors.ts";

/** One for the process, as its environment is: it keeps a token until that expires. */
const auth = new GoogleAuth({
  scopes: "https://www.googleapis.com/auth/cloud-platform",
  clientOptions: { transporterOptions: { fetchImplementation: httpFetch as typeof fetch } },
});

/** Google's application default credentials, and their project unless one is given. */
export async function defaultGoogleAccess(
  project?: string,
): Promise<{ headers: Record<string, string>; project: string }> {
  try {
    return {
      headers: Object.fromEntries(await auth.getRequestHeaders()),
      project: project || (await auth.getProjectId()),
    };
  } catch (cause) {
    const advice =
      "Set GOOGLE_CLOUD_API_KEY, or GOOGLE_CLOUD_PROJECT with GOOGLE_APPLICATION_CREDENTIALS or a gcloud login.";
    throw credentialsError("Vertex", advice, cause);
  }
}
