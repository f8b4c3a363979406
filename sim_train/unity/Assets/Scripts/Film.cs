using Unity.Collections;
using UnityEngine;

namespace Turtleseek
{
    /// <summary>Gathers pictures in a tall strip on the GPU, so that a batch waits for the GPU only once.</summary>
    public sealed class Film
    {
        public readonly RenderTexture Target;
        readonly RenderTexture strip;
        readonly Texture2D readable;

        public Film(int width, int height, int count, bool depth)
        {
            var format = depth ? RenderTextureFormat.RFloat : RenderTextureFormat.ARGB32;
            var encoding = depth ? RenderTextureReadWrite.Linear : RenderTextureReadWrite.sRGB;
            Target = new RenderTexture(width, height, 24, format, encoding);
            strip = count == 1 ? Target : new RenderTexture(width, count * height, 0, format, encoding);
            Target.Create();
            strip.Create();
            var readFormat = depth ? TextureFormat.RFloat : TextureFormat.RGBA32;
            readable = new Texture2D(width, count * height, readFormat, false, depth);
        }

        public void Keep(int picture)
        {
            if (strip == Target) return;
            int width = Target.width, height = Target.height;
            Graphics.CopyTexture(Target, 0, 0, 0, 0, width, height, strip, 0, 0, 0, picture * height);
        }

        public void Read<T>(T[] into, int length) where T : struct
        {
            // Read whole, since the origin of a smaller rectangle has differed between graphics APIs.
            RenderTexture.active = strip;
            readable.ReadPixels(new Rect(0, 0, strip.width, strip.height), 0, 0, false);
            RenderTexture.active = null;
            NativeArray<T>.Copy(readable.GetRawTextureData<T>(), 0, into, 0, length);
        }
    }
}
