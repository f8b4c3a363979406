using UnityEngine;
using UnityEngine.SceneManagement;

namespace Turtleseek
{
    /// <summary>Starts by itself in any scene. Serves one request a frame, as Destroy acts between frames.</summary>
    public sealed class Player : MonoBehaviour
    {
        const int WaitMicroseconds = 50000;  // short enough to keep the Editor usable
        const float RetrySeconds = 1;

        Painter painter;
        Link link;
        int? givenPort;
        float retryAt;

        [RuntimeInitializeOnLoadMethod(RuntimeInitializeLoadType.AfterSceneLoad)]
        static void Begin()
        {
            // The Editor's untitled scene has a light of its own.
            foreach (GameObject other in SceneManager.GetActiveScene().GetRootGameObjects()) other.SetActive(false);
            Application.runInBackground = true;
            Application.targetFrameRate = -1;
            QualitySettings.vSyncCount = 0;
            var player = new GameObject("turtleseek").AddComponent<Player>();
            player.painter = new Painter();
            player.givenPort = Link.GivenPort();
        }

        void Update()
        {
            if (link == null)
            {
                if (Time.realtimeSinceStartup < retryAt) return;
                link = Link.Connect(givenPort ?? Link.EditorPort, painter);
            }
            if (link != null && link.Serve(WaitMicroseconds)) return;
            OnDestroy();
            retryAt = Time.realtimeSinceStartup + RetrySeconds;
            if (givenPort != null) Application.Quit();  // which the Editor ignores
        }

        void OnDestroy()
        {
            link?.Dispose();
            link = null;
        }
    }
}
