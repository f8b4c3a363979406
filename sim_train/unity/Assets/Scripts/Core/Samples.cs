using System;

namespace Turtleseek
{
    /// <summary>Pictures as Unity reads them back: one after another, each with its bottom row first.</summary>
    public sealed class Samples
    {
        public const int BytesPerPixel = 5;
        const float DepthUnits = 4096;  // in one inverse metre

        /// <summary>A frame's pixel is `Side` samples wide and tall, 1 or 2. The sizes are in samples.</summary>
        public int Side, Width, Height, Count;
        /// <summary>0xAABBGGRR.</summary>
        public uint[] Colour = new uint[0];
        public float[] InverseDepth = new float[0];

        public int Length => Count * Width * Height;

        public void Resize(int width, int height, int side, int count)
        {
            Side = side;
            Width = side * width;
            Height = side * height;
            Count = count;
            if (Colour.Length >= Length) return;
            Colour = new uint[Length];
            InverseDepth = new float[Length];
        }

        /// <summary>Writes every frame's RGB, then every frame's 16-bit inverse depth, each top row first.</summary>
        public void Shrink(byte[] into, int colourAt)
        {
            int depthAt = colourAt + 3 * (Length / (Side * Side)), right = Side - 1, up = right * Width;
            uint[] colour = Colour;
            float[] depth = InverseDepth;
            for (int picture = 0; picture < Count; picture++)
            for (int row = Height - Side; row >= 0; row -= Side)
            for (int at = (picture * Height + row) * Width, end = at + Width; at < end; at += Side)
            {
                // As the robot shrinks a picture: the mean colour, and the nearest depth.
                uint a = colour[at], b = colour[at + right], c = colour[at + up], d = colour[at + up + right];
                uint redBlue = (a & 0xFF00FF) + (b & 0xFF00FF) + (c & 0xFF00FF) + (d & 0xFF00FF) + 0x020002;
                uint green = (a & 0xFF00) + (b & 0xFF00) + (c & 0xFF00) + (d & 0xFF00) + 0x0200;
                into[colourAt++] = (byte)(redBlue >> 2);
                into[colourAt++] = (byte)(green >> 10);
                into[colourAt++] = (byte)(redBlue >> 18);
                float nearest = Max(Max(depth[at], depth[at + right]), Max(depth[at + up], depth[at + up + right]));
                int units = Math.Min((int)(nearest * DepthUnits + 0.5f), ushort.MaxValue);
                into[depthAt++] = (byte)units;
                into[depthAt++] = (byte)(units >> 8);
            }
        }

        static float Max(float a, float b) => a > b ? a : b;  // Math.Max pays for a test for NaN
    }
}
