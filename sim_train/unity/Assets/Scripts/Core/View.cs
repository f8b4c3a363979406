using System;
using System.IO;

namespace Turtleseek
{
    /// <summary>A position, and the first two arguments of Quaternion.Euler.</summary>
    public struct Place
    {
        public Triple Position;
        public float DownDegrees, YawDegrees;
    }

    /// <summary>One picture to draw, in Unity's axes.</summary>
    public sealed class View
    {
        // Unity's usual near plane would see through a wall that the robot is about to touch.
        public const float NearMetres = 0.03f, FarMetres = 100;

        public readonly long Slot;
        public readonly Place Eye;
        public readonly float VerticalFovDegrees;
        public readonly Place[] Movers;

        public View(BinaryReader from, int movers, float aspect)
        {
            Slot = from.ReadInt64();
            Eye.Position = Axes.ReadPoint(from);
            Eye.YawDegrees = Axes.YawDegrees(from.ReadSingle());
            Eye.DownDegrees = Axes.Degrees(from.ReadSingle());
            VerticalFovDegrees = Axes.Degrees(2 * Math.Atan(from.ReadSingle() / aspect));
            Movers = new Place[movers];
            for (int mover = 0; mover < movers; mover++)
            {
                Movers[mover].Position = Axes.Point(from.ReadSingle(), from.ReadSingle(), 0);
                Movers[mover].YawDegrees = Axes.YawDegrees(from.ReadSingle());
            }
        }
    }
}
