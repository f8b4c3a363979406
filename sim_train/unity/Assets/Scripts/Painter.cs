using System.Collections.Generic;
using UnityEngine;
using UnityEngine.Profiling;
using UnityEngine.Rendering;

namespace Turtleseek
{
    /// <summary>Draws with the Built-in Render Pipeline. Only the office being drawn is active.</summary>
    public sealed class Painter : IPainter
    {
        readonly Camera camera = new GameObject("eye").AddComponent<Camera>();
        readonly Shader depthShader = Resources.Load<Shader>("Depth");
        readonly Dictionary<long, Stage> stages = new Dictionary<long, Stage>();
        readonly Dictionary<string, Film[]> films = new Dictionary<string, Film[]>();
        Stage shown;

        public Painter()
        {
            QualitySettings.shadows = ShadowQuality.All;
            QualitySettings.shadowResolution = ShadowResolution.VeryHigh;  // Unity scales it to the small target
            QualitySettings.shadowCascades = 1;
            QualitySettings.shadowDistance = 12;
            QualitySettings.pixelLightCount = 1;
            QualitySettings.anisotropicFiltering = AnisotropicFiltering.ForceEnable;
            RenderSettings.fog = false;
            camera.enabled = false;
            camera.renderingPath = RenderingPath.Forward;
            camera.clearFlags = CameraClearFlags.SolidColor;
            camera.backgroundColor = Color.black;  // also an inverse depth of zero
            camera.allowHDR = camera.allowMSAA = camera.useOcclusionCulling = false;
            camera.nearClipPlane = View.NearMetres;
            camera.farClipPlane = View.FarMetres;
        }

        public string Name => "unity";
        public string Version => $"Unity {Application.unityVersion}, {QualitySettings.activeColorSpace} colour";
        public long NativeBytes => Profiler.GetTotalAllocatedMemoryLong();

        public string Device =>
            SystemInfo.graphicsDeviceType == GraphicsDeviceType.Null ? "" : SystemInfo.graphicsDeviceName;

        public void Load(long slot, Office office) => stages.Add(slot, new Stage(office));

        public void Free(long slot)
        {
            if (shown == stages[slot]) shown = null;
            stages[slot].Destroy();
            stages.Remove(slot);
        }

        public void Draw(View[] views, Samples samples)
        {
            Film[] pair = FilmsFor(samples);
            Film colour = pair[0], depth = pair[1];
            for (int at = 0; at < views.Length; at++)
            {
                Stage stage = stages[views[at].Slot];
                if (stage != shown) shown?.Hide();
                shown = stage;
                stage.Show(views[at]);
                Stage.Move(camera.transform, views[at].Eye);
                camera.targetTexture = colour.Target;
                camera.aspect = (float)samples.Width / samples.Height;
                camera.fieldOfView = views[at].VerticalFovDegrees;
                camera.Render();
                colour.Keep(at);
                camera.targetTexture = depth.Target;
                camera.RenderWithShader(depthShader, "");
                depth.Keep(at);
            }
            colour.Read(samples.Colour, samples.Length);
            depth.Read(samples.InverseDepth, samples.Length);
        }

        /// <summary>For colour and for depth. Their lengths are powers of two, so that few are ever made.</summary>
        Film[] FilmsFor(Samples samples)
        {
            int width = samples.Width, height = samples.Height, count = Mathf.NextPowerOfTwo(samples.Count);
            string key = $"{width} {height} {count}";
            if (!films.ContainsKey(key))
                films[key] = new[] { new Film(width, height, count, false), new Film(width, height, count, true) };
            return films[key];
        }
    }
}
